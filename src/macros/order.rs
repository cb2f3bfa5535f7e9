//! The order in which `select!` and `join!` poll their branches.

/// Picks the branch that each poll begins with. The others follow in a circle.
pub trait Order {
    /// An index below `count`, which is not zero.
    fn first(&mut self, count: u32) -> u32;
}

/// Always from the top.
pub struct Biased;

/// From any branch, with equal chances.
pub struct Random;

/// From one branch further down each time, so that none can keep the task's budget to itself.
pub struct Rotating(pub u32);

impl Order for Biased {
    #[inline]
    fn first(&mut self, _: u32) -> u32 {
        0
    }
}

impl Order for Random {
    #[inline]
    fn first(&mut self, count: u32) -> u32 {
        gmp_executor::choose(count)
    }
}

impl Order for Rotating {
    #[inline]
    fn first(&mut self, count: u32) -> u32 {
        let first = self.0;
        self.0 = (first + 1) % count;
        first
    }
}

/// Every index below `count`, once.
#[inline]
pub(super) fn circle(order: &mut impl Order, count: u32) -> impl Iterator<Item = u32> {
    let first = if count > 1 { order.first(count) } else { 0 };
    (first..first + count).map(move |index| if index < count { index } else { index - count })
}
