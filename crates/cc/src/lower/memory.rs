//! Reading, writing, copying and initialising objects.

use super::Lowerer;
use super::abi::{access_of, flatten};
use crate::ir::{Access, BinaryOp, Effect, Memory, Op, Ty, Value};
use crate::syntax::ast::Initialiser;
use crate::syntax::types::{BitField, CAP_SIZE, Type};
use crate::template;

/// The most loads or stores that a copy is done with in line.
const MAX_CHUNKS: u64 = 8;

/// Covers `size` bytes with accesses of at most `widest` bytes.
pub fn chunks(size: u64, widest: u64) -> Vec<(i64, Access)> {
    let mut chunks = Vec::new();
    let mut offset = 0;
    while offset < size {
        let bytes = widest.min(1 << (size - offset).ilog2());
        chunks.push((offset as i64, if bytes == CAP_SIZE { Access::Cap } else { Access::integer(bytes, bytes == 4) }));
        offset += bytes;
    }
    chunks
}

/// How to move an object of this type in line, keeping its tags. Member by member is best, as those can then live in
/// registers.
fn chunks_of(ty: &Type) -> Option<Vec<(i64, Access)>> {
    let size = ty.size()?;
    let widest = if ty.is_wide() { 8 } else { ty.align().min(CAP_SIZE) };
    if size > MAX_CHUNKS * widest || (ty.holds_capability() && widest < CAP_SIZE) {
        return None;
    }
    flatten(ty, (size / widest).max(4) as usize)
        .filter(|_| !ty.is_array() || widest < CAP_SIZE)
        .or_else(|| Some(chunks(size, widest)))
}

impl Lowerer<'_> {
    pub(super) fn offset(&mut self, pointer: Value, bytes: i64) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(bytes);
        self.emit(Op::Increment([pointer, bytes]), Ty::Cap)
    }

    pub(super) fn load(&mut self, base: Value, offset: i64, access: Access, volatile: bool) -> Value {
        self.emit(Op::Load(Memory { base, offset, access, volatile }), access.ty())
    }

    pub(super) fn store(&mut self, base: Value, offset: i64, access: Access, value: Value, volatile: bool) {
        self.emit(Op::Store(Memory { base, offset, access, volatile }, value), Ty::Void);
    }

    /// Loads up to eight bytes. What lies above them in the result is unspecified.
    pub(super) fn load_bytes(&mut self, base: Value, offset: i64, bytes: u64, volatile: bool) -> Value {
        chunks(bytes, 8).into_iter().fold(Value::ZERO, |low, (at, access)| {
            let part = self.load(base, offset + at, Access::integer(access.size(), bytes == 4), volatile);
            let part = self.binary_constant(BinaryOp::Shl, part, 8 * at);
            self.binary(BinaryOp::Or, low, part)
        })
    }

    pub(super) fn store_bytes(&mut self, base: Value, offset: i64, bytes: u64, value: Value, volatile: bool) {
        for (at, access) in chunks(bytes, 8) {
            let part = self.binary_constant(BinaryOp::Shr, value, 8 * at);
            let part = self.emit(Op::Extend(access, part), Ty::Int);
            self.store(base, offset + at, access, part, volatile);
        }
    }

    fn fence_if(&mut self, needed: bool) {
        if needed {
            self.machine(template::FENCE, Effect::Writes, &[], Ty::Void);
        }
    }

    /// An atomic object that fits no register is left to the library, which takes these `pointers` and its size.
    pub(super) fn under_lock(&mut self, function: &str, pointers: &[Value], ty: &Type, result: &Type) -> Value {
        let pointer = Type::VOID.pointer();
        let mut arguments: Vec<_> = pointers.iter().map(|&value| (value, &pointer)).collect();
        let size = Type::ULONG;
        arguments.push((self.constant(ty.size().unwrap_or(0) as i64), &size));
        self.call_library(function, &arguments, result)
    }

    /// The value of the object at `address`.
    pub(super) fn read(&mut self, address: Value, ty: &Type, bits: Option<BitField>) -> Value {
        let Some(access) = access_of(ty) else {
            if !ty.qualifiers.atomic {
                return address;
            }
            let copy = self.temporary(ty);
            self.under_lock("__atomic_copy", &[copy, address], ty, &Type::VOID);
            return copy;
        };
        if let Some(bits) = bits {
            let container = self.load_bytes(address, 0, bits.bytes.into(), ty.qualifiers.volatile);
            return self.extract_bits(container, bits.shift, bits.width, ty);
        }
        self.fence_if(ty.qualifiers.atomic);
        let value = self.load(address, 0, access, ty.qualifiers.volatile || ty.qualifiers.atomic);
        self.fence_if(ty.qualifiers.atomic);
        value
    }

    fn extract_bits(&mut self, container: Value, shift: u32, width: u32, ty: &Type) -> Value {
        let (shift, width) = (i64::from(shift), i64::from(width));
        if !ty.is_signed() && width < 12 {
            let low = self.binary_constant(BinaryOp::Shr, container, shift);
            return self.binary_constant(BinaryOp::And, low, (1 << width) - 1);
        }
        let high = self.binary_constant(BinaryOp::Shl, container, 64 - shift - width);
        let extends_sign = ty.is_signed() || (width == 32 && ty.size() == Some(4));
        self.binary_constant(if extends_sign { BinaryOp::Sar } else { BinaryOp::Shr }, high, 64 - width)
    }

    /// Stores `value` in the object at `address`, and gives the value that the object then has.
    pub(super) fn write(&mut self, address: Value, ty: &Type, bits: Option<BitField>, value: Value) -> Value {
        let volatile = ty.qualifiers.volatile || ty.qualifiers.atomic;
        let Some(access) = access_of(ty) else {
            if ty.qualifiers.atomic {
                self.under_lock("__atomic_copy", &[address, value], ty, &Type::VOID);
                return value;
            }
            self.copy(address, value, ty);
            return address;
        };
        let Some(bits) = bits else {
            self.fence_if(ty.qualifiers.atomic);
            self.store(address, 0, access, value, volatile);
            self.fence_if(ty.qualifiers.atomic);
            return value;
        };
        let mask = (u64::MAX >> (64 - bits.width)) as i64;
        let container = self.load_bytes(address, 0, bits.bytes.into(), volatile);
        let kept = self.binary_constant(BinaryOp::And, container, !(mask << bits.shift));
        let field = self.binary_constant(BinaryOp::And, value, mask);
        let field = self.binary_constant(BinaryOp::Shl, field, bits.shift.into());
        let merged = self.binary(BinaryOp::Or, kept, field);
        self.store_bytes(address, 0, bits.bytes.into(), merged, volatile);
        self.extract_bits(value, 0, bits.width, ty)
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, ty: &Type) {
        match chunks_of(ty) {
            Some(chunks) => self.copy_chunks(to, from, &chunks, ty.qualifiers.volatile),
            None => self.call_memory_function("memcpy", to, (from, &Type::VOID.pointer()), ty),
        }
    }

    pub(super) fn copy_chunks(&mut self, to: Value, from: Value, chunks: &[(i64, Access)], volatile: bool) {
        let parts: Vec<_> = chunks.iter().map(|&(offset, access)| self.load(from, offset, access, volatile)).collect();
        chunks.iter().zip(parts).for_each(|(&(offset, access), part)| self.store(to, offset, access, part, volatile));
    }

    pub(super) fn zero(&mut self, access: Access) -> Value {
        self.float_from_bits(Value::ZERO, access)
    }

    pub(super) fn zero_chunks(&mut self, to: Value, chunks: &[(i64, Access)]) {
        for &(offset, access) in chunks {
            let zero = self.zero(access);
            self.store(to, offset, access, zero, false);
        }
    }

    fn call_memory_function(&mut self, name: &str, to: Value, source: (Value, &Type), ty: &Type) {
        let size = self.constant(ty.size().unwrap_or(0) as i64);
        self.call_library(name, &[(to, &Type::VOID.pointer()), source, (size, &Type::ULONG)], &Type::VOID);
    }

    pub(super) fn initialise(&mut self, address: Value, ty: &Type, stores: &Initialiser) {
        let covered = stores
            .iter()
            .filter(|store| store.bits.is_none())
            .try_fold(0, |end, store| (store.offset == end).then(|| end + store.value.ty.size().unwrap_or(0)));
        if covered != ty.size() {
            // Padding is cleared too: programs compare and hash structures as bytes.
            let is_dense =
                |chunks: &Vec<(i64, Access)>| Some(chunks.iter().map(|chunk| chunk.1.size()).sum()) == ty.size();
            match chunks_of(ty) {
                Some(members) if is_dense(&members) => self.zero_chunks(address, &members),
                Some(_) => self.zero_chunks(address, &chunks(ty.size().unwrap_or(0), ty.align().min(CAP_SIZE))),
                None => self.call_memory_function("memset", address, (Value::ZERO, &Type::INT), ty),
            }
        }
        for store in stores {
            let value = self.value(&store.value);
            let target = self.offset(address, store.offset as i64);
            let mut stored = store.value.ty.unqualified();
            stored.qualifiers.volatile = ty.qualifiers.volatile;
            self.write(target, &stored, store.bits, value);
        }
    }
}
