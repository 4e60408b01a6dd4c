//! Counts the memory that the process holds, and that each session holds on the host.
//!
//! A host buffer is charged to the account of the session whose run the allocating thread is in,
//! until the buffer is freed. That enforces a session's limit without handing an allocator to
//! every op.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Result, error};

/// Smaller buffers are not counted, which spares a tiny run the bookkeeping.
const MIN_COUNTED_BYTES: usize = 256;

/// The bytes of all tensors, buffers and lookup tables on the host.
pub static HOST: Account = Account::with_limit(usize::MAX);
/// The bytes that all pools have taken from GPUs' drivers.
pub static GPUS: Account = Account::with_limit(usize::MAX);

thread_local! {
    /// The account of the session that this thread is working for.
    static PAYER: RefCell<Option<Arc<Account>>> = const { RefCell::new(None) };
}

/// A count of live bytes, which may not pass a limit.
#[derive(Debug)]
pub struct Account {
    live: AtomicUsize,
    limit: usize,
}

impl Account {
    /// An empty account.
    pub const fn with_limit(limit: usize) -> Self {
        Self { live: AtomicUsize::new(0), limit }
    }

    /// The bytes that it holds now.
    pub fn live(&self) -> usize {
        self.live.load(Ordering::Relaxed)
    }

    /// Runs `work`, and charges this account for the host memory that the thread allocates in it.
    #[inline]
    pub fn pay_for<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        /// Puts the previous payer back, even after a panic.
        struct Restore(Option<Arc<Account>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                PAYER.set(self.0.take());
            }
        }

        let _restore = Restore(PAYER.replace(Some(self.clone())));
        work()
    }

    /// Fails if so many more bytes would exceed the limit.
    fn admit(&self, bytes: usize) -> Result<()> {
        let live = self.live();
        let limit = self.limit;
        if bytes <= limit.saturating_sub(live) {
            return Ok(());
        }
        Err(error!(
            ResourceExhausted,
            "cannot allocate {bytes} bytes of memory: the session holds {live}, and its limit is \
             {limit}; close results, use smaller batches, or raise tenon.memoryLimit"
        ))
    }
}

/// The account that pays for this thread's memory now.
pub fn payer() -> Option<Arc<Account>> {
    PAYER.with_borrow(Clone::clone)
}

/// Fails if so many more bytes would exceed the limit of this thread's session.
///
/// Nothing is charged, so this also serves for memory that is not counted, such as that of strings.
pub fn admit(bytes: usize) -> Result<()> {
    PAYER.with_borrow(|payer| payer.as_ref().map_or(Ok(()), |payer| payer.admit(bytes)))
}

/// Bytes that stay on their accounts until this is dropped.
#[derive(Debug)]
pub struct Charge {
    bytes: usize,
    /// The process's account for this kind of memory: [`HOST`] or [`GPUS`].
    total: &'static Account,
    /// The session's account, if a session allocated the memory.
    payer: Option<Arc<Account>>,
}

impl Charge {
    /// Charges for memory that is about to be allocated on the host, or fails if the session cannot
    /// afford it. The result is `None` for an amount that is too small to count.
    #[inline]
    pub(crate) fn on_host(bytes: usize) -> Result<Option<Self>> {
        if bytes < MIN_COUNTED_BYTES {
            return Ok(None);
        }
        admit(bytes)?;
        Ok(Some(Self::new(bytes, &HOST, PAYER.with_borrow(Clone::clone))))
    }

    /// A charge of no bytes to this thread's session, for host memory that grows and shrinks.
    pub fn empty_on_host() -> Self {
        Self::new(0, &HOST, PAYER.with_borrow(Clone::clone))
    }

    /// Changes the amount. This never fails, so ask [`admit`] before growing.
    pub fn set(&mut self, bytes: usize) {
        // Atomic addition wraps, so one addition serves growth and shrinkage.
        let change = bytes.wrapping_sub(self.bytes);
        for account in self.accounts() {
            account.live.fetch_add(change, Ordering::Relaxed);
        }
        self.bytes = bytes;
    }

    /// Charges for memory that a GPU's driver has allocated.
    pub fn on_gpu(bytes: usize) -> Self {
        Self::new(bytes, &GPUS, None)
    }

    fn new(bytes: usize, total: &'static Account, payer: Option<Arc<Account>>) -> Self {
        let charge = Self { bytes, total, payer };
        for account in charge.accounts() {
            account.live.fetch_add(bytes, Ordering::Relaxed);
        }
        charge
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.payer.as_deref().into_iter().chain([self.total])
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        for account in self.accounts() {
            account.live.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, ErrorKind, Tensor};

    #[test]
    fn a_tensor_is_paid_for_while_it_lives() {
        let account = Arc::new(Account::with_limit(3 << 10));
        let two_kib = || Tensor::zeros(DType::U8, &[2 << 10]);
        let first = account.pay_for(two_kib).unwrap();
        assert_eq!(account.live(), 2 << 10);
        assert_eq!(account.pay_for(two_kib).unwrap_err().kind(), ErrorKind::ResourceExhausted);
        assert!(two_kib().is_ok());
        drop(first);
        assert!(account.pay_for(two_kib).is_ok());
        assert_eq!(account.live(), 0);
    }
}
