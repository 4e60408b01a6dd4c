//! One caller's way to the devices, whichever plan it runs.

use smallvec::SmallVec;
use tenon_core::{DType, Device, ErrorKind, Result, Stream, Tensor, ensure, heap};

use crate::buffers::Buffers;
use crate::devices::Devices;
use crate::janitor::{Moment, Ticker};
use crate::task::Outputs;

/// How long a new tensor's memory is needed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    /// Within the run, so a borrowed buffer will do.
    Run,
    /// For as long as someone holds it.
    Own,
}

/// A port for each device that the caller has used.
#[derive(Default)]
pub(crate) struct Lane {
    ports: SmallVec<[Port; 2]>,
    reviewed_at: Moment,
    /// Every run has a lane, so the clock ticks during each.
    _ticker: Ticker,
}

/// A stream, and the buffers whose reuse it orders.
pub(crate) struct Port {
    device: Device,
    pub stream: Box<dyn Stream>,
    pub buffers: Buffers,
    /// Whether the present run has used it.
    is_used: bool,
    /// Whether any run has since the lane's last review.
    was_used: bool,
}

impl Drop for Port {
    fn drop(&mut self) {
        if self.device == Device::Cpu {
            heap::note_freed(self.buffers.free_bytes());
        }
    }
}

impl Port {
    /// A tensor with stale contents.
    #[inline]
    pub fn allocate(
        &mut self,
        dtype: DType,
        sizes: &[usize],
        lifetime: Lifetime,
    ) -> Result<Tensor> {
        let attempt = |port: &mut Self| match lifetime {
            _ if dtype == DType::String => Tensor::zeros(dtype, sizes),
            Lifetime::Run => port.buffers.lend(&mut *port.stream, dtype, sizes),
            Lifetime::Own => port.buffers.give(&mut *port.stream, dtype, sizes),
        };
        match attempt(self) {
            Err(error) if error.kind() == ErrorKind::ResourceExhausted => {
                self.buffers.clear();
                self.stream.synchronize()?;
                attempt(self)
            }
            outcome => outcome,
        }
    }
}

impl Lane {
    #[inline]
    pub fn port(&mut self, devices: &Devices, device: Device) -> Result<&mut Port> {
        let position = match self.ports.iter().position(|port| port.device == device) {
            Some(position) => position,
            None => {
                let (stream, buffers) = (devices.backend(device)?.stream()?, Buffers::default());
                self.ports.push(Port { device, stream, buffers, is_used: false, was_used: false });
                self.ports.len() - 1
            }
        };
        self.ports[position].is_used = true;
        Ok(&mut self.ports[position])
    }

    /// Takes back a value's buffer, unless another value still uses it.
    #[inline]
    pub fn reclaim(&mut self, tensor: Tensor) {
        if let Some(port) = self.ports.iter_mut().find(|port| port.device == tensor.device()) {
            port.buffers.reclaim(tensor);
        }
    }

    /// Keeps the memory of a variable's old value for a new one, if it is on the host.
    pub fn retire(&mut self, old: Tensor) {
        let is_home = |port: &&mut Port| [port.device, old.device()] == [Device::Cpu; 2];
        if let Some(port) = self.ports.iter_mut().find(is_home) {
            port.buffers.retire(old);
        }
    }

    /// Copies of tensors from anywhere. Those for the host are complete, at the cost of one
    /// synchronisation for each GPU that they come from; those for a GPU are enqueued.
    pub fn transfer(
        &mut self,
        devices: &Devices,
        tensors: &[&Tensor],
        to: Device,
        lifetime: Lifetime,
    ) -> Result<Outputs> {
        let mut copies = Outputs::new();
        for tensor in tensors {
            ensure!(
                tensor.dtype().width() > 0 || to == Device::Cpu,
                "strings and variants stay on the CPU"
            );
            copies.push(self.port(devices, to)?.allocate(
                tensor.dtype(),
                tensor.shape(),
                lifetime,
            )?);
        }
        let (mut tensors, mut targets) = (tensors, &mut copies[..]);
        while let Some(from) = tensors.first().map(|tensor| tensor.device()) {
            let count = tensors.iter().take_while(|tensor| tensor.device() == from).count();
            let (sources, batch);
            ((sources, tensors), (batch, targets)) =
                (tensors.split_at(count), targets.split_at_mut(count));
            if to == Device::Cpu && from != to {
                self.port(devices, from)?.stream.download(sources, batch)?;
                continue;
            }
            for (source, target) in sources.iter().zip(batch) {
                self.copy(devices, source, target)?;
            }
        }
        Ok(copies)
    }

    fn copy(&mut self, devices: &Devices, source: &Tensor, target: &mut Tensor) -> Result<()> {
        let (from, to) = (source.device(), target.device());
        if from == Device::Cpu || from == to {
            return self.port(devices, to)?.stream.copy(source, target);
        }
        self.synchronize(from)?;
        match self.port(devices, to)?.stream.copy(source, target) {
            Err(error) if error.kind() == ErrorKind::Unimplemented => {
                let staged = self.transfer(devices, &[source], Device::Cpu, Lifetime::Own)?;
                self.port(devices, to)?.stream.copy(&staged[0], target)
            }
            // The source's own stream may write to its buffer next.
            outcome => outcome.and_then(|()| self.synchronize(to)),
        }
    }

    /// Waits for what the run has enqueued on a device.
    pub fn synchronize(&mut self, device: Device) -> Result<()> {
        let port = self.ports.iter_mut().find(|port| port.device == device && port.is_used);
        port.map_or(Ok(()), |port| port.stream.synchronize())
    }

    /// Ends a run: waits for every device, whatever the outcome so far.
    #[inline]
    pub fn finish<R>(&mut self, mut outcome: Result<R>) -> Result<R> {
        for port in self.ports.iter_mut().filter(|port| port.is_used) {
            port.is_used = false;
            port.was_used = true;
            // A fault on the device came earlier in the run than any error on the host.
            outcome = port.stream.synchronize().and(outcome);
            port.buffers.settle(port.device != Device::Cpu);
        }
        if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::ResourceExhausted) {
            self.ports.iter_mut().for_each(|port| port.buffers.clear());
        }
        if self.reviewed_at.is_long_ago() {
            self.review();
        }
        outcome
    }

    /// Drops the ports that hold far more than recent runs have needed. A lane that is always
    /// busy would otherwise keep the buffers of its largest run for ever.
    #[cold]
    fn review(&mut self) {
        self.reviewed_at = Moment::now();
        self.ports.retain(|port| {
            std::mem::take(&mut port.was_used) && !port.buffers.review_is_oversized()
        });
    }
}
