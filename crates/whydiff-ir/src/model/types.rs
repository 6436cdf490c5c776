//! Interned types: two types are the same exactly when their indices are.

use foldhash::HashMap;

use super::{Primitive, StructId, TypeId};

/// How many types the spelling of one type may hold, and of all of them. Sharing could make either exponential.
const LARGEST_TYPE: u64 = 1 << 20;
const LARGEST_TABLE: u64 = 1 << 26;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Primitive(Primitive),
    Integer(u32),
    /// Opaque when it has no pointee.
    Pointer {
        pointee: Option<TypeId>,
        space: u32,
    },
    Array {
        length: u64,
        element: TypeId,
    },
    Vector {
        length: u32,
        element: TypeId,
        scalable: bool,
    },
    Struct {
        members: Box<[TypeId]>,
        packed: bool,
    },
    Named(StructId),
    Function {
        result: TypeId,
        parameters: Box<[TypeId]>,
        variadic: bool,
    },
    Target {
        name: Box<[u8]>,
        types: Box<[TypeId]>,
        numbers: Box<[u64]>,
    },
}

impl Type {
    /// The types written inside this one, which all have lower indices.
    pub fn parts(&self) -> impl Iterator<Item = TypeId> {
        let (first, rest): (_, &[TypeId]) = match self {
            Self::Primitive(_) | Self::Integer(_) | Self::Named(_) => (None, &[]),
            Self::Pointer { pointee, .. } => (*pointee, &[]),
            Self::Array { element, .. } | Self::Vector { element, .. } => (Some(*element), &[]),
            Self::Struct { members: types, .. } | Self::Target { types, .. } => (None, types),
            Self::Function { result, parameters, .. } => (Some(*result), parameters),
        };
        first.into_iter().chain(rest.iter().copied())
    }
}

#[derive(Clone, Debug)]
pub struct NamedStruct {
    /// Empty for a numbered type.
    pub name: Box<[u8]>,
    pub ty: TypeId,
    /// `None` for an opaque structure.
    pub body: Option<TypeId>,
}

#[derive(Clone, Debug)]
pub struct Types {
    list: Vec<Type>,
    index: HashMap<Type, TypeId>,
    sizes: Vec<u64>,
    total_size: u64,
    pub structs: Vec<NamedStruct>,
    /// The structures in the order of their definitions.
    pub struct_order: Vec<StructId>,
    pub opaque_pointers: bool,
}

impl Default for Types {
    fn default() -> Self {
        let mut types = Self {
            list: Vec::new(),
            index: HashMap::default(),
            sizes: Vec::new(),
            total_size: 0,
            structs: Vec::new(),
            struct_order: Vec::new(),
            opaque_pointers: false,
        };
        let primitives = [Primitive::Void, Primitive::Label, Primitive::Metadata, Primitive::Token];
        for ty in primitives.map(Type::Primitive).into_iter().chain([1, 32].map(Type::Integer)) {
            types.intern(ty);
        }
        types
    }
}

impl Types {
    pub const VOID: TypeId = TypeId::new(0);
    pub const LABEL: TypeId = TypeId::new(1);
    pub const METADATA: TypeId = TypeId::new(2);
    pub const TOKEN: TypeId = TypeId::new(3);
    pub const BOOL: TypeId = TypeId::new(4);
    pub const INT32: TypeId = TypeId::new(5);

    pub fn all(&self) -> &[Type] {
        &self.list
    }

    #[inline]
    pub fn get(&self, id: TypeId) -> &Type {
        &self.list[id.index()]
    }

    /// `None` when the type is too large to spell.
    pub fn intern(&mut self, ty: Type) -> Option<TypeId> {
        if let Some(&id) = self.index.get(&ty) {
            return Some(id);
        }
        let size = 1 + ty.parts().map(|part| self.sizes[part.index()]).sum::<u64>();
        if size > LARGEST_TYPE || self.total_size + size > LARGEST_TABLE {
            return None;
        }
        self.total_size += size;
        let id = TypeId::new(self.list.len());
        self.sizes.push(size);
        self.index.insert(ty.clone(), id);
        self.list.push(ty);
        Some(id)
    }

    /// A new structure, opaque and nameless until it is defined.
    pub fn declare_struct(&mut self) -> Option<StructId> {
        let id = StructId::new(self.structs.len());
        let ty = self.intern(Type::Named(id))?;
        self.structs.push(NamedStruct { name: Box::default(), ty, body: None });
        Some(id)
    }

    pub fn define_struct(&mut self, id: StructId, name: &[u8], body: Option<TypeId>) {
        let named = &mut self.structs[id.index()];
        (named.name, named.body) = (name.into(), body);
        self.struct_order.push(id);
    }

    /// A type, with a named structure replaced by its body.
    pub fn resolve(&self, id: TypeId) -> &Type {
        match self.get(id) {
            Type::Named(named) => self.get(self.structs[named.index()].body.unwrap_or(id)),
            other => other,
        }
    }

    /// The element of a vector, or else the type itself.
    #[inline]
    pub fn scalar(&self, id: TypeId) -> TypeId {
        match self.get(id) {
            Type::Vector { element, .. } => *element,
            _ => id,
        }
    }

    pub fn member(&self, id: TypeId, index: u64) -> Option<TypeId> {
        match self.resolve(id) {
            Type::Array { element, .. } | Type::Vector { element, .. } => Some(*element),
            Type::Struct { members, .. } => members.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }

    pub fn member_count(&self, id: TypeId) -> Option<u64> {
        match self.resolve(id) {
            Type::Array { length, .. } => Some(*length),
            Type::Vector { length, .. } => Some(u64::from(*length)),
            Type::Struct { members, .. } => Some(members.len() as u64),
            _ => None,
        }
    }

    pub fn pointee(&self, id: TypeId) -> Option<TypeId> {
        match self.get(self.scalar(id)) {
            Type::Pointer { pointee, .. } => *pointee,
            _ => None,
        }
    }

    /// The address space of a pointer or of a vector of them.
    #[inline]
    pub fn space(&self, id: TypeId) -> Option<u32> {
        match self.get(self.scalar(id)) {
            Type::Pointer { space, .. } => Some(*space),
            _ => None,
        }
    }

    pub fn is_float(&self, id: TypeId) -> bool {
        use Primitive::{BFloat, Double, Float, Fp128, Half, PpcFp128, X86Fp80};
        matches!(self.get(id), Type::Primitive(Half | BFloat | Float | Double | X86Fp80 | Fp128 | PpcFp128))
    }

    #[inline]
    pub fn signature(&self, id: TypeId) -> Option<Signature<'_>> {
        match self.get(id) {
            Type::Function { result, parameters, variadic } => {
                Some(Signature { result: *result, parameters, variadic: *variadic })
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Signature<'a> {
    pub result: TypeId,
    pub parameters: &'a [TypeId],
    pub variadic: bool,
}

/// Where a reader gets the types that results have. Text adds them as it goes; bitcode lists them all up front, so its
/// bodies can share one table that does not change.
pub trait TypeSource {
    fn table(&self) -> &Types;
    fn make(&mut self, ty: Type) -> Option<TypeId>;

    fn pointer_to(&mut self, pointee: TypeId, space: u32) -> Option<TypeId> {
        let pointee = (!self.table().opaque_pointers).then_some(pointee);
        self.make(Type::Pointer { pointee, space })
    }

    /// A vector of `element` if `shape` is a vector, or else `element`.
    fn shaped_like(&mut self, shape: TypeId, element: TypeId) -> Option<TypeId> {
        match *self.table().get(shape) {
            Type::Vector { length, scalable, .. } => self.make(Type::Vector { length, element, scalable }),
            _ => Some(element),
        }
    }
}

impl TypeSource for Types {
    fn table(&self) -> &Types {
        self
    }

    fn make(&mut self, ty: Type) -> Option<TypeId> {
        self.intern(ty)
    }
}

impl TypeSource for &Types {
    fn table(&self) -> &Types {
        self
    }

    fn make(&mut self, ty: Type) -> Option<TypeId> {
        self.index.get(&ty).copied()
    }
}
