//! `TF_TString`: how Java reaches the strings of a tensor.
//!
//! Java takes such a tensor's memory for an array of these structs, and hands the address of one to
//! the functions here. The strings stay in the engine's form, and the address only tells which is
//! meant. So feeding copies no string, and an address that is in no open tensor is an error.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use tenon_engine::{Result, Text, error};

use super::cell::Cell;
use super::string_layout::{INLINE_CAPACITY, STRING_BYTES};
use crate::javacpp::{Count, LentText, Memory, Method, Size, Struct, java_classes};

/// One of those structs.
pub type Slot = Struct<STRING_BYTES>;

java_classes! { Slot => "TF_TString", }

/// The tensors of strings whose address Java has, by that address, each with its count of slots.
static TENSORS: RwLock<BTreeMap<usize, (usize, Weak<Cell>)>> = RwLock::new(BTreeMap::new());

pub fn register(address: usize, count: usize, cell: &Arc<Cell>) {
    let entry = (count, Arc::downgrade(cell));
    TENSORS.write().unwrap_or_else(PoisonError::into_inner).insert(address, entry);
}

pub fn unregister(address: usize) {
    TENSORS.write().unwrap_or_else(PoisonError::into_inner).remove(&address);
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_TString_SmallCapacity", || Count(INLINE_CAPACITY)),
        Method::function("TF_TString_Init", clear),
        Method::function("TF_TString_Dealloc", clear),
        Method::function("TF_TString_Copy", copy),
        Method::function("TF_TString_Assign", |to, from| set(to, look(from, Text::clone)?)),
        Method::function("TF_TString_GetSize", |slot| look(slot, |string| Size(string.len()))),
        Method::function("TF_TString_GetDataPointer", data_pointer),
    ]
}

/// Java reads the string after this has returned, when another thread may have closed its tensor.
/// So it gets a copy, which is valid until the thread asks for the next.
fn data_pointer(slot: Memory<Slot>) -> Result<LentText> {
    thread_local! {
        static LAST_STRING: RefCell<Text> = const { RefCell::new(Text::new()) };
    }
    LAST_STRING.set(look(slot, Text::clone)?);
    Ok(LAST_STRING.with_borrow(LentText::of))
}

fn clear(slot: Memory<Slot>) -> Result<()> {
    set(slot, Text::new())
}

fn copy(slot: Memory<Slot>, bytes: Memory<u8>, Size(length): Size) -> Result<()> {
    set(slot, bytes.read(length)?)
}

fn set(slot: Memory<Slot>, string: Text) -> Result<()> {
    let (cell, index) = find(&slot)?;
    cell.set_string(index, string)
}

fn look<T>(slot: Memory<Slot>, look: impl FnOnce(&Text) -> T) -> Result<T> {
    let (cell, index) = find(&slot)?;
    cell.look_at_string(index, look)
}

/// The tensor that a slot belongs to, and the slot's position in it.
fn find(slot: &Memory<Slot>) -> Result<(Arc<Cell>, usize)> {
    let address = slot.address();
    let tensors = TENSORS.read().unwrap_or_else(PoisonError::into_inner);
    let found = tensors.range(..=address).next_back().and_then(|(start, (count, cell))| {
        let index = (address - start) / STRING_BYTES;
        if index < *count { Some((cell.upgrade()?, index)) } else { None }
    });
    found.ok_or_else(|| error!(FailedPrecondition, "the TF_TString is in no tensor that is open"))
}
