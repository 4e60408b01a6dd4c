//! The pointer classes of TensorFlow Java, which differ from one of its versions to the next.

use std::ffi::CStr;
use std::sync::OnceLock;

use jni::sys::jvalue;
use tenon_engine::Result;

use super::env::{Env, Object, Permanent, jni};

/// The class whose static methods are the C API's functions.
pub static FUNCTIONS: Class = Class::new("org/tensorflow/internal/c_api/global/tensorflow", 0);

/// JavaCPP's way to tell Java the size of a struct. It returns the class, uninitialised.
const PUT_MEMBER_OFFSET: [&CStr; 3] = [
    c"org/bytedeco/javacpp/Loader",
    c"putMemberOffset",
    c"(Ljava/lang/String;Ljava/lang/String;I)Ljava/lang/Class;",
];

const CLASS_FOR_NAME: [&CStr; 3] = [
    c"java/lang/Class",
    c"forName",
    c"(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;",
];

/// The class loader of TensorFlow Java.
static LOADER: OnceLock<Permanent> = OnceLock::new();

/// A Java class, which is looked up when it is first needed.
pub struct Class {
    /// Its full name, with slashes.
    pub(super) name: &'static str,
    /// The bytes of one element, by which Java computes addresses.
    element_size: usize,
    loaded: OnceLock<Permanent>,
}

/// A Rust type that crosses as an object of one of the pointer classes.
pub trait JavaClass: 'static {
    fn class() -> &'static Class;
}

/// Implements [`JavaClass`] from lines of the form `type => "class in the package c_api"`.
macro_rules! java_classes {
    ($($type:ty => $name:literal,)+) => {$(
        impl $crate::javacpp::JavaClass for $type {
            fn class() -> &'static $crate::javacpp::Class {
                const NAME: &str = concat!("org/tensorflow/internal/c_api/", $name);
                static CLASS: $crate::javacpp::Class =
                    $crate::javacpp::Class::new(NAME, size_of::<$type>());
                &CLASS
            }
        }
    )+};
}
pub(crate) use java_classes;

impl Class {
    pub const fn new(name: &'static str, element_size: usize) -> Self {
        Self { name, element_size, loaded: OnceLock::new() }
    }

    pub(super) fn descriptor(&self) -> String {
        format!("L{};", self.name)
    }

    /// The name that C and Java know it by, such as `TF_Graph`.
    pub(super) fn simple_name(&self) -> &'static str {
        self.name.rsplit('/').next().unwrap_or(self.name)
    }

    /// The class, which is not initialised by this. Its initialiser would wait for the library to
    /// be loaded, which may be what is going on.
    pub(super) fn load(&self, env: Env) -> Result<Object> {
        if let Some(loaded) = self.loaded.get() {
            return Ok(loaded.get());
        }
        let loader = LOADER.get().map_or(Object::NULL, |loader| loader.get());
        let name = env.new_string(&self.name.replace('/', "."))?;
        let arguments = [name.into(), jvalue { z: false }, loader.into()];
        // SAFETY: the arguments are a string, a boolean and a class loader.
        let class = unsafe { env.call_static(CLASS_FOR_NAME, &arguments)? };
        self.declare_size(env)?;
        Ok(self.loaded.get_or_init(|| env.permanent(class)).get())
    }

    /// Tells JavaCPP the size of an element, if the class has elements.
    fn declare_size(&self, env: Env) -> Result<()> {
        if self.element_size > 0 {
            self.put_member_offset(env, env.new_string("sizeof")?)?;
        }
        Ok(())
    }

    fn put_member_offset(&self, env: Env, member: Object) -> Result<Object> {
        let size = jvalue { i: self.element_size as i32 };
        let arguments = [env.new_string(self.name)?.into(), member.into(), size];
        // SAFETY: the arguments are two strings and an int.
        unsafe { env.call_static(PUT_MEMBER_OFFSET, &arguments) }
    }
}

/// Finds the class loader of TensorFlow Java. JavaCPP knows it while it loads the library, and may
/// itself have come from another.
pub(super) fn find_loader(env: Env) -> Result<()> {
    let functions = FUNCTIONS.put_member_offset(env, Object::NULL)?;
    if functions.is_null() {
        return Ok(());
    }
    let method = env.method(functions, c"getClassLoader", c"()Ljava/lang/ClassLoader;")?;
    // SAFETY: the method is of the object's class, and takes no arguments.
    let loader = unsafe { jni!(env, CallObjectMethodA, functions.0, method, std::ptr::null()) };
    let loader = env.unless_thrown(Object(loader))?;
    LOADER.get_or_init(|| env.permanent(loader));
    Ok(())
}
