//! Range states and effects to copies and waits.
