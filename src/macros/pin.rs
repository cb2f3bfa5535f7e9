/// Pins local variables where they are, so that a future can be polled through `&mut`.
///
/// Each name is bound anew, as a `Pin<&mut _>` to its old value. `pin! { let name = value; }`
/// declares and pins in one step.
///
/// ```
/// # #[gmp::main] async fn main() {
/// let answer = async { 42 };
/// gmp::pin!(answer);
/// assert_eq!((&mut answer).await, 42);
/// # }
/// ```
#[macro_export]
macro_rules! pin {
    ($($name:ident),* $(,)?) => {$(
        #[allow(unused_mut)]
        let mut $name = ::core::pin::pin!($name);
    )*};
    ($(let $name:ident = $value:expr;)*) => {$(
        let $name = $value;
        $crate::pin!($name);
    )*};
}
