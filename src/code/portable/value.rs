//! What is known of a value: for each of its bytes, the things that it may derive from.

use smallvec::SmallVec;

/// The object that holds the kernel's arguments.
pub(super) const KERNARG: u32 = 0;
/// All of LDS, as one object: its variables may share their bytes.
pub(super) const LDS: u32 = 1;

/// What a value may derive from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// No address at all: null, undefined, or the result of a comparison or of floating-point arithmetic.
    Nothing,
    /// A number. Added to a pointer or to a [`Word`](Self::Word), it is taken for an index.
    Number,
    /// Eight bytes or more from global memory. They are taken for an index only beside what is surely a pointer.
    Loaded,
    /// A pointer of unknown origin that was turned into an integer. It is never taken for an index.
    Foreign,
    /// What the runtime gives kernels to read, such as the dispatch packet.
    Runtime,
    /// The integer at this offset of the arguments, which may be an index or a pointer.
    Word(u32),
    /// The pointer at this offset of the arguments.
    Argument(u32),
    /// A variable in global memory.
    Variable(u32),
    /// Memory whose contents are followed, and the offset in it if that is known.
    Object(u32, Option<u32>),
}

impl Origin {
    pub fn is_number(self) -> bool {
        matches!(self, Self::Nothing | Self::Number | Self::Loaded)
    }

    /// Whether this is surely an address, so that what is added to it is not.
    pub fn is_pointer(self) -> bool {
        !self.is_number() && !matches!(self, Self::Word(_))
    }

    /// The origin of an address `by` bytes further on.
    pub fn moved(self, by: Option<i64>) -> Self {
        let Self::Object(object, at) = self else { return self };
        Self::Object(object, at.zip(by).and_then(|(at, by)| by.checked_add(at.into())?.try_into().ok()))
    }
}

/// The bytes from `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const ALL: Self = Self { start: 0, end: u32::MAX };

    pub fn new(start: u32, size: u32) -> Self {
        Self { start, end: start.saturating_add(size) }
    }
}

/// A register, or the contents of an object. It only grows.
#[derive(Clone, Debug, Default)]
pub(super) struct Value(pub SmallVec<[(Span, Origin); 1]>);

impl Value {
    /// How many offsets into one object a value tells apart, so that a pointer that walks comes to a fixed point.
    const OFFSETS: usize = 4;

    pub fn of(origin: Origin) -> Self {
        Self(SmallVec::from_const([(Span::ALL, origin)]))
    }

    pub fn origins(&self) -> impl Iterator<Item = Origin> + Clone {
        self.0.iter().map(|piece| piece.1)
    }

    /// Adds what `other` may be, and says whether that was news.
    pub fn absorb(&mut self, other: &Value) -> bool {
        let before = self.0.len();
        for &(span, mut origin) in &other.0 {
            let covering = || self.0.iter().filter(|(known, _)| known.start <= span.start && span.end <= known.end);
            if covering().any(|&(_, known)| known == origin || known == origin.moved(None)) {
                continue;
            }
            if covering().filter(|(_, known)| known.moved(None) == origin.moved(None)).count() >= Self::OFFSETS {
                origin = origin.moved(None);
            }
            self.0.push((span, origin));
        }
        self.0.len() != before
    }

    /// A value, any byte of which may derive from what `convert` makes of any origin of this one.
    pub fn map(&self, convert: impl Fn(Origin) -> Option<Origin>) -> Self {
        Self(self.origins().filter_map(convert).map(|origin| (Span::ALL, origin)).collect())
    }

    /// The `size` bytes at `at`, or at any place if that is not known.
    pub fn extract(&self, at: Option<u32>, size: u32) -> Self {
        let Some(at) = at else { return self.map(Some) };
        let window = Span::new(at, size);
        let inside = self.0.iter().filter(|(span, _)| span.start < window.end && at < span.end);
        let clip = |span: &Span| Span { start: span.start.max(at) - at, end: span.end.min(window.end) - at };
        Self(inside.map(|(span, origin)| (clip(span), *origin)).collect())
    }

    /// The first `size` bytes, put at `at` or at any place.
    pub fn placed(&self, at: Option<u32>, size: u32) -> Self {
        let Some(at) = at else { return self.map(Some) };
        let mut placed = self.extract(Some(0), size);
        for (span, _) in &mut placed.0 {
            *span = Span { start: span.start.saturating_add(at), end: span.end.saturating_add(at) };
        }
        placed
    }
}
