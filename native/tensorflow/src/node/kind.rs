//! The ops that give a graph its structure.

/// What a node's op means to the walks over a graph. Rules are found by the op's name instead.
///
/// An op that takes references, such as `RefSwitch`, has the kind of its plain form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpKind {
    /// It stands for one of a function's arguments.
    Argument,
    /// A run that needs it must feed it.
    Placeholder,
    /// It gives its input unless it is fed.
    PlaceholderWithDefault,
    /// It passes its input on.
    Identity,
    /// It calls the function in its attribute `f`.
    PartitionedCall,
    /// It passes a value to one of two branches.
    Switch,
    /// It gives whichever of its inputs is live.
    Merge,
    /// It runs even if its control inputs are dead.
    ControlTrigger,
    /// It takes a value into a loop.
    Enter,
    /// It takes a value out of a loop.
    Exit,
    /// It is a loop's back edge.
    NextIteration,
    /// It marks a loop's condition.
    LoopCond,
    /// Any other op.
    Other,
}

impl OpKind {
    /// The op of the nodes that stand for a function's arguments.
    pub const ARGUMENT_OP: &str = "_Arg";

    pub fn of(op: &str) -> Self {
        match op {
            Self::ARGUMENT_OP => Self::Argument,
            "Placeholder" | "PlaceholderV2" => Self::Placeholder,
            "PlaceholderWithDefault" => Self::PlaceholderWithDefault,
            "Identity" | "RefIdentity" => Self::Identity,
            "PartitionedCall" | "StatefulPartitionedCall" | "BatchFunction" => {
                Self::PartitionedCall
            }
            "Switch" | "RefSwitch" => Self::Switch,
            "Merge" | "RefMerge" => Self::Merge,
            "ControlTrigger" => Self::ControlTrigger,
            "Enter" | "RefEnter" => Self::Enter,
            "Exit" | "RefExit" => Self::Exit,
            "NextIteration" | "RefNextIteration" => Self::NextIteration,
            "LoopCond" => Self::LoopCond,
            _ => Self::Other,
        }
    }
}
