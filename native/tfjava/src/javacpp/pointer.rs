//! Reading and making the objects of JavaCPP's `Pointer` and its subclasses.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

use jni::sys::{jfieldID, jmethodID, jvalue};
use tenon_engine::{Result, error};

use super::class::JavaClass;
use super::env::{Env, Object, jni};
use super::values::{Argument, JavaType, Outcome};

/// What Java calls with a pointer's address, once that pointer is closed or collected.
pub(super) type Deallocator = unsafe extern "C" fn(*mut c_void);

/// The members of the class `Pointer`.
struct Members {
    address: jfieldID,
    position: jfieldID,
    limit: jfieldID,
    capacity: jfieldID,
    /// It takes an address, a capacity, the address to free, and the deallocator.
    init: jmethodID,
}

// SAFETY: JNI lets any thread use the id of a field or a method.
unsafe impl Send for Members {}
// SAFETY: as for `Send`.
unsafe impl Sync for Members {}

static MEMBERS: OnceLock<Members> = OnceLock::new();

pub(super) fn find_members(env: Env) -> Result<()> {
    let class = env.find_class(c"org/bytedeco/javacpp/Pointer")?;
    // SAFETY: the class is a live reference, and the texts end in a zero.
    let field = |name: &CStr| unsafe { jni!(env, GetFieldID, class, name.as_ptr(), c"J".as_ptr()) };
    let members = Members {
        address: env.unless_thrown(field(c"address"))?,
        position: env.unless_thrown(field(c"position"))?,
        limit: env.unless_thrown(field(c"limit"))?,
        capacity: env.unless_thrown(field(c"capacity"))?,
        // SAFETY: as for the fields.
        init: unsafe { jni!(env, GetMethodID, class, c"init".as_ptr(), c"(JJJJ)V".as_ptr()) },
    };
    let members = env.unless_thrown(members)?;
    MEMBERS.get_or_init(|| members);
    Ok(())
}

fn members() -> &'static Members {
    MEMBERS.get().expect("they are found before any method is bound")
}

/// An object of a pointer class, or null, whose fields then read as zero.
#[derive(Clone, Copy)]
pub(super) struct PointerObject {
    env: Env,
    pub object: Object,
}

impl PointerObject {
    /// # Safety
    ///
    /// The object must be a `Pointer` or null.
    pub unsafe fn of(env: Env, object: Object) -> Self {
        Self { env, object }
    }

    /// A null pointer. As in JavaCPP, no constructor runs.
    pub fn new<C: JavaClass>(env: Env) -> Result<Self> {
        let class = C::class().load(env)?;
        // SAFETY: the class is a live reference.
        let object = env.unless_thrown(Object(unsafe { jni!(env, AllocObject, class.0) }))?;
        Ok(Self { env, object })
    }

    pub fn address(self) -> u64 {
        self.get(members().address) as u64
    }

    pub fn position(self) -> i64 {
        self.get(members().position)
    }

    /// How many elements there are from the address on, or zero if that is not known.
    pub fn capacity(self) -> i64 {
        self.get(members().capacity)
    }

    pub fn set_address(self, address: u64) {
        self.set(members().address, address as i64);
    }

    pub fn set_length(self, length: usize) {
        self.set(members().limit, length as i64);
        self.set(members().capacity, length as i64);
    }

    /// Points it at so many elements, which Java is to free.
    pub fn own(self, address: u64, count: usize, deallocator: Deallocator) -> Result<()> {
        let words = [address, count as u64, address, deallocator as usize as u64];
        let arguments = words.map(|word| jvalue { j: word as i64 });
        // SAFETY: the object is a `Pointer`, and the method takes four longs.
        unsafe {
            jni!(self.env, CallVoidMethodA, self.object.0, members().init, arguments.as_ptr())
        };
        self.env.unless_thrown(())
    }

    fn get(self, field: jfieldID) -> i64 {
        if self.object.is_null() {
            return 0;
        }
        // SAFETY: the object is a `Pointer`, and the field is one of its longs.
        unsafe { jni!(self.env, GetLongField, self.object.0, field) }
    }

    fn set(self, field: jfieldID, value: i64) {
        assert!(!self.object.is_null());
        // SAFETY: the object is a `Pointer`, and the field is one of its longs.
        unsafe { jni!(self.env, SetLongField, self.object.0, field, value) }
    }
}

/// An address that crosses as an object of a class. Zero is null. It is never followed.
#[repr(transparent)]
pub struct Ptr<C> {
    pub address: u64,
    class: PhantomData<fn() -> C>,
}

impl<C> Ptr<C> {
    pub const NULL: Self = Self::at(0);

    pub const fn at(address: u64) -> Self {
        Self { address, class: PhantomData }
    }

    /// The same address as an object of another class.
    pub fn cast<D>(self) -> Ptr<D> {
        Ptr::at(self.address)
    }
}

impl<C> Clone for Ptr<C> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<C> Copy for Ptr<C> {}

impl<C: JavaClass> JavaType for Ptr<C> {
    type Raw = Object;

    fn descriptor() -> String {
        C::class().descriptor()
    }
}

impl<C: JavaClass> Argument for Ptr<C> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        // SAFETY: the class is a `Pointer`.
        Ok(Self::at(unsafe { PointerObject::of(env, object) }.address()))
    }
}

impl<C: JavaClass> Outcome for Ptr<C> {
    fn into_java(self, env: Env) -> Result<Object> {
        if self.address == 0 {
            return Ok(Object::NULL);
        }
        let pointer = PointerObject::new::<C>(env)?;
        pointer.set_address(self.address);
        Ok(pointer.object)
    }
}

/// The object that a setter is called on, and which it returns.
pub struct This<T> {
    object: Object,
    value: T,
}

impl<T> Deref for This<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: JavaType> JavaType for This<T> {
    type Raw = Object;

    fn descriptor() -> String {
        T::descriptor()
    }
}

impl<T: Argument<Raw = Object>> Argument for This<T> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        // SAFETY: the descriptor is the same.
        Ok(Self { object, value: unsafe { T::from_java(env, object)? } })
    }
}

impl<T: JavaType> Outcome for This<T> {
    fn into_java(self, _: Env) -> Result<Object> {
        Ok(self.object)
    }
}

/// The object that a constructor's method `allocate` is called on, which points nowhere yet.
pub struct Fresh<C> {
    pub(super) pointer: PointerObject,
    class: PhantomData<C>,
}

impl<C: JavaClass> Fresh<C> {
    pub(super) fn new(env: Env) -> Result<Self> {
        Ok(Self { pointer: PointerObject::new::<C>(env)?, class: PhantomData })
    }

    /// Makes the pointer other than null. That is all that a function pointer needs, since it is
    /// called through its Java object.
    pub fn mark(self) {
        self.pointer.set_address(1);
    }
}

impl<C: JavaClass> JavaType for Fresh<C> {
    type Raw = Object;

    fn descriptor() -> String {
        C::class().descriptor()
    }
}

impl<C: JavaClass> Argument for Fresh<C> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        if object.is_null() {
            return Err(error!(Internal, "a constructor has no object"));
        }
        // SAFETY: the class is a `Pointer`.
        Ok(Self { pointer: unsafe { PointerObject::of(env, object) }, class: PhantomData })
    }
}
