//! The types of generic registers.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// With its width in bits.
    Scalar(u32),
    /// With its address space.
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LowLevelType {
    pub element: Element,
    /// The number of elements of a vector; the least number if it is scalable.
    pub count: Option<u32>,
    pub scalable: bool,
}

impl LowLevelType {
    pub fn parse(text: &str) -> Option<Self> {
        let Some(vector) = text.strip_prefix('<') else {
            return Some(Self { element: Self::element(text)?, count: None, scalable: false });
        };
        let mut words = vector.strip_suffix('>')?.split('x').map(str::trim).rev();
        let (element, count) = (Self::element(words.next()?)?, words.next()?.parse().ok()?);
        Some(Self { element, count: Some(count), scalable: words.next() == Some("vscale") })
    }

    fn element(text: &str) -> Option<Element> {
        match text.split_at_checked(1)? {
            ("s", bits) => bits.parse().ok().map(Element::Scalar),
            ("p", space) => space.parse().ok().map(Element::Pointer),
            _ => None,
        }
    }

    pub fn is_pointer(self) -> bool {
        matches!(self.element, Element::Pointer(_))
    }

    /// The width of an element, unless it is a pointer.
    pub fn element_bits(self) -> Option<u64> {
        if let Element::Scalar(bits) = self.element { Some(bits.into()) } else { None }
    }

    /// The whole width, where the text alone tells it.
    pub fn bits(self) -> Option<u64> {
        self.element_bits().filter(|_| !self.scalable).map(|bits| bits * u64::from(self.count.unwrap_or(1)))
    }
}
