//! Macros that spare each implementation of `Vector` its boilerplate.

/// Marks each of the enclosed methods `#[inline(always)]`, and lets its body call intrinsics.
macro_rules! intrinsics {
    // The words are `fn`, `pub fn` or `unsafe fn`, and then the method's name.
    ($($($word:ident)+ ($($parameters:tt)*) $(-> $result:ty)? $body:block)+) => {$(
        #[inline(always)]
        #[allow(unused_unsafe)]
        $($word)+ ($($parameters)*) $(-> $result)? {
            // SAFETY: `Variant::build` hands out a type only if the CPU has its instructions, and
            // the methods that take a pointer are unsafe themselves.
            unsafe { $body }
        }
    )+};
}

/// Implements `+`, `-`, `*` and `/` for a vector type, with a vector or a float on the right.
///
/// It takes the type's generic parameters in brackets, the type, and for each operator a function
/// of the two vectors' contents.
macro_rules! operators {
    ([$($generics:tt)*] $vector:ty: $add:expr, $sub:expr, $mul:expr, $div:expr) => {
        operators!([$($generics)*] $vector, Add::add, $add);
        operators!([$($generics)*] $vector, Sub::sub, $sub);
        operators!([$($generics)*] $vector, Mul::mul, $mul);
        operators!([$($generics)*] $vector, Div::div, $div);
    };
    ([$($generics:tt)*] $vector:ty, $trait:ident::$method:ident, $function:expr) => {
        impl<$($generics)*> std::ops::$trait for $vector {
            type Output = Self;

            intrinsics! {
                fn $method(self, other: Self) -> Self { Self($function(self.0, other.0)) }
            }
        }

        impl<$($generics)*> std::ops::$trait<f32> for $vector {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                std::ops::$trait::$method(self, Self::splat(other))
            }
        }
    };
}

/// The items of a `Dot` whose instruction takes the words as they are.
///
/// It takes the register, the arithmetic, the function that enables the instruction, and the
/// multiply-add.
macro_rules! plain_dot {
    (
        $register:ty, $arithmetic:ident, $enable:expr,
        |$left:ident, $right:ident, $sums:ident| $result:expr
    ) => {
        type Register = $register;
        type Operand = $register;

        const ARITHMETIC: $crate::simd::Arithmetic = $crate::simd::Arithmetic::$arithmetic;

        enable_with!($enable);

        intrinsics! {
            fn left(words: $register) -> $register { words }

            fn right(words: $register) -> $register { words }

            fn multiply_add($left: $register, $right: $register, $sums: $register) -> $register {
                $result
            }
        }
    };
}

/// The method `enable`, given a function that is compiled with the features and calls its argument.
macro_rules! enable_with {
    ($function:expr) => {
        #[inline(always)]
        #[allow(unused_unsafe)]
        fn enable<R>(work: impl FnOnce() -> R) -> R {
            // SAFETY: `Variant::build` hands this type out only if the CPU has the instructions.
            unsafe { $function(work) }
        }
    };
}

/// Defines a function for [`enable_with`]. Whatever is inlined into it is compiled with the
/// features.
macro_rules! feature_function {
    ($name:ident, $features:literal) => {
        #[target_feature(enable = $features)]
        fn $name<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
    };
}
