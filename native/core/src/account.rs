//! Who holds how much memory: the process, and each session on the host.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{Result, error};

/// Smaller buffers are not counted, which spares a tiny run the bookkeeping.
const LEAST_COUNTED: usize = 256;

/// The bytes of all tensors, buffers and lookup tables on the host.
pub static HOST: Account = Account::with_limit(usize::MAX);
/// The bytes that all pools have taken from GPUs' drivers.
pub static GPUS: Account = Account::with_limit(usize::MAX);

thread_local! {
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

    /// Does some work, and pays for the host memory that this thread allocates meanwhile.
    ///
    /// Tensors are made in hundreds of places, which thus need not be handed an account.
    #[inline]
    pub fn pay_for<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<Arc<Account>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                PAYER.set(self.0.take());
            }
        }
        let _earlier = Restore(PAYER.replace(Some(self.clone())));
        work()
    }

    fn admit(&self, bytes: usize) -> Result<()> {
        let (live, limit) = (self.live(), self.limit);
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
pub(crate) fn payer() -> Option<Arc<Account>> {
    PAYER.with_borrow(Clone::clone)
}

/// Checks that this thread's session could afford memory that is not counted, such as that of text.
pub fn admit(bytes: usize) -> Result<()> {
    PAYER.with_borrow(|payer| payer.as_ref().map_or(Ok(()), |payer| payer.admit(bytes)))
}

/// Bytes that stay on their accounts until this is dropped.
#[derive(Debug)]
pub struct Charge {
    bytes: usize,
    total: &'static Account,
    payer: Option<Arc<Account>>,
}

impl Charge {
    /// For memory that is about to be allocated on the host, unless the session cannot afford it.
    #[inline]
    pub(crate) fn on_host(bytes: usize) -> Result<Option<Self>> {
        if bytes < LEAST_COUNTED {
            return Ok(None);
        }
        admit(bytes)?;
        Ok(Some(Self::new(bytes, &HOST, PAYER.with_borrow(Clone::clone))))
    }

    /// For host memory that grows and shrinks, which this thread's session pays for.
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

    /// For memory that a GPU's driver has given.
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
