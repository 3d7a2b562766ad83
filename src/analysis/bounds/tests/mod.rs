//! Holds the solver to brute force: its steps on small boxes, and the whole of it to the interpreter.

mod compiled;
mod programs;
mod steps;
