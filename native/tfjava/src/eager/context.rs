//! `TFE_Context`, which holds the variables and the functions of an eager session.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tenon_engine::messages::{SessionConfig, device_name};
use tenon_engine::{Device, Eager, EagerOp, EagerValue, Result, RunOptions, error, lock};

use crate::graph::FunctionHandle;
use crate::javacpp::{Count, LentText, Memory, Method, Ptr, Size, Void, delete, held_types};
use crate::process::{Config, RunSettings, engine};
use crate::status::Status;

/// The `ConfigProto` of a context that is yet to be made, if it has been given one.
#[derive(Default)]
struct Options(Mutex<Option<SessionConfig>>);

pub struct Context {
    pub eager: Eager,
    pub settings: RunSettings,
    /// The functions of which some part was not built by the program, but came as data.
    imported_functions: Mutex<HashSet<String>>,
}

/// The full names of a context's devices.
struct DeviceList(Vec<String>);

held_types! {
    Options => "TFE_ContextOptions",
    Context => "TFE_Context",
    DeviceList => "TF_DeviceList",
}

impl Context {
    pub fn run(&self, op: &EagerOp) -> Result<Vec<EagerValue>> {
        let is_imported = |name: &str| lock(&self.imported_functions).contains(name);
        let allows_any_path = !op.function_names().into_iter().any(is_imported);
        let options = RunOptions { allows_any_path, ..self.settings.options(None) };
        let key = || {
            let inputs =
                op.flat_inputs().map(|input| (input.operand(), input.shape(), input.device()));
            (&op.op, &op.device, &op.attrs, Vec::from_iter(inputs))
        };
        self.settings.log_placement(key, || self.eager.placement(op, options))?;
        self.eager.run(op, options)
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TFE_NewContextOptions", || Ptr::new(Options::default())),
        Method::function("TFE_DeleteContextOptions", delete::<Options>),
        Method::function("TFE_ContextOptionsSetConfig", set_config),
        // Each op has ended when it returns, which is also a way to be asynchronous.
        Method::function("TFE_ContextOptionsSetAsync", |_: Arc<Options>, _is_async: i8| ()),
        // An input is always copied to the device that needs it.
        Method::function(
            "TFE_ContextOptionsSetDevicePlacementPolicy",
            |_: Arc<Options>, _policy: i32| (),
        ),
        Method::function("TFE_NewContext", create),
        Method::function("TFE_DeleteContext", delete::<Context>),
        Method::function("TFE_ContextAddFunction", add_function),
        Method::function("TFE_ContextListDevices", list_devices),
        Method::function("TF_DeleteDeviceList", delete::<DeviceList>),
        Method::function("TF_DeviceListCount", |list: Arc<DeviceList>| Count(list.0.len())),
        Method::function("TF_DeviceListName", listed_name),
    ]
}

fn set_config(options: Arc<Options>, proto: Memory<Void>, Size(length): Size, status: Arc<Status>) {
    *lock(&options.0) = status.report(|| SessionConfig::parse(&proto.read_bytes(length)?));
}

fn create(options: Arc<Options>, status: Arc<Status>) -> Option<Ptr<Context>> {
    status.report(|| {
        let config = Config::new(lock(&options.0).as_ref())?;
        let eager = engine()?.eager(&config.session);
        Ok(Ptr::new(Context { eager, settings: config.runs, imported_functions: Mutex::default() }))
    })
}

fn add_function(context: Arc<Context>, function: Arc<FunctionHandle>, status: Arc<Status>) {
    if function.has_imports {
        lock(&context.imported_functions).insert(function.function().name().to_owned());
    }
    status.report(|| context.eager.add_function(&function.function()));
}

fn list_devices(context: Arc<Context>, status: Arc<Status>) -> Option<Ptr<DeviceList>> {
    let gpu_numbers = (0..).take_while(|&number| context.eager.gpu(number).is_some());
    let devices = [Device::Cpu].into_iter().chain(gpu_numbers.map(Device::Gpu));
    status.report(|| Ok(Ptr::new(DeviceList(devices.map(device_name).collect()))))
}

fn listed_name(
    list: Arc<DeviceList>,
    Count(index): Count,
    status: Arc<Status>,
) -> Option<LentText> {
    let out_of_range = || error!(InvalidArgument, "there is no device {index} in the list");
    status.report(|| list.0.get(index).map(LentText::of).ok_or_else(out_of_range))
}
