//! What a writer leaves if it is killed, and what readers make of that.
//!
//! No process is killed here. The state of the folder is recorded after each change to the disk,
//! and each such state is one that a kill may leave.
//!
//! A writer of a checkpoint or a model first puts a whole new copy in a *staged* folder, and then
//! moves its files into place. A *generation* is the number that one write stores in all its files,
//! so that a reader can tell which write each file comes from.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use prost::Message;
use tempfile::TempDir;
use tenon_core::{ErrorKind, Result, Tensor};

use crate::checkpoint::{SavedTensor, merge, save};
use crate::file::{self, message, replace};
use crate::model_files::{self, ModelFiles};
use crate::proto::{self, MetaGraphDef};
use crate::{Checkpoint, saved_model};

const NO_TAGS: &[&str] = &[];

/// What a folder holds: each file with its bytes, and each folder with none.
type State = BTreeMap<PathBuf, Option<Vec<u8>>>;

thread_local! {
    /// The folder that is watched, and the states that it has had.
    static WATCHED: RefCell<Option<(PathBuf, Vec<State>)>> = const { RefCell::new(None) };
}

/// Records the state of the watched folder. `file::disk` calls this after each change to the disk.
pub fn record_state() {
    WATCHED.with_borrow_mut(|watched| {
        if let Some((folder, states)) = watched {
            states.push(state_of(folder));
        }
    });
}

fn state_of(folder: &Path) -> State {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter().map(|entry| {
        let path = entry.unwrap().into_path();
        (path.strip_prefix(folder).unwrap().to_owned(), fs::read(&path).ok())
    });
    entries.collect()
}

/// A new folder that is in this state.
fn folder_in(state: &State) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in state {
        let path = folder.path().join(name);
        match bytes {
            Some(bytes) => fs::write(&path, bytes).unwrap(),
            None => fs::create_dir(&path).unwrap(),
        }
    }
    folder
}

/// The states that a write leads through, with the first and the last.
fn states_from(start: &State, write: impl FnOnce(&Path)) -> Vec<State> {
    let folder = folder_in(start);
    WATCHED.set(Some((folder.path().to_owned(), vec![start.clone()])));
    write(folder.path());
    record_state();
    let (_, mut states) = WATCHED.take().unwrap();
    states.dedup();
    states
}

/// Replaces generation 1 by 2 and, from each state on the way, by 3. `read` gives the generation
/// that a folder has, and panics on a mixture.
fn survives_kills(write: fn(&Path, i32), read: fn(&Path) -> Result<i32>) {
    let written =
        |generation| states_from(&State::new(), |at| write(at, generation)).pop().unwrap();
    let first = written(1);
    let third = written(3);

    // Most states come up many times.
    let mut known = BTreeMap::new();
    let mut read = |state: &State| {
        known.entry(state.clone()).or_insert_with(|| read(folder_in(state).path())).clone()
    };
    let mut generations = |states: &[State]| {
        let found = Vec::from_iter(states.iter().map(|state| read(state).unwrap()));
        assert!(found.is_sorted(), "a write was undone: {found:?}");
        for (state, &generation) in states.iter().zip(&found) {
            // TensorFlow does not read the staged folder. Without it a read may fail, but must not
            // give another generation.
            let mut in_place = state.clone();
            in_place.retain(|name, _| !name.to_str().unwrap().contains(replace::STAGED));
            assert_eq!(read(&in_place).unwrap_or(generation), generation);
        }
        found
    };

    let states = states_from(&first, |at| write(at, 2));
    let found = generations(&states);
    assert!(states.len() > 10 && found[0] == 1 && found.last() == Some(&2));
    for (state, left) in states.iter().zip(found) {
        let next = states_from(state, |at| write(at, 3));
        assert!(generations(&next).iter().all(|&found| found == left || found == 3));
        assert_eq!(next.last(), Some(&third), "the next write leaves litter");
    }
}

fn save_one(prefix: &Path, names: &[&str], generation: i32) {
    let value = Tensor::scalar(generation);
    save(prefix, names.iter().map(|name| SavedTensor::whole(name, &value))).unwrap();
}

fn read_checkpoint(path: &Path) -> Result<i32> {
    let checkpoint = Checkpoint::find(path)?;
    let [a, b] = [checkpoint.weight("a")?, checkpoint.weight("b")?];
    assert_eq!(a, b);
    Ok(a.data::<i32>()[0])
}

#[test]
fn a_save_leaves_the_old_checkpoint_or_the_new() {
    let write = |folder: &Path, generation| save_one(&folder.join("m"), &["a", "b"], generation);
    survives_kills(write, read_checkpoint);
    survives_kills(write, |folder| read_checkpoint(&folder.join("m")));
}

#[test]
fn a_merge_leaves_the_old_checkpoint_or_the_new() {
    let write = |folder: &Path, generation| {
        // The first has another number of shards than those that replace it.
        if generation == 1 {
            return save_one(&folder.join("m"), &["a", "b"], generation);
        }
        let parts = ["a", "b"].map(|name| folder.join("m_temp").join(name));
        save_one(&parts[0], &["a"], generation);
        save_one(&parts[1], &["b"], generation);
        merge(&parts, &folder.join("m")).unwrap();
    };
    survives_kills(write, |folder| read_checkpoint(&folder.join("m.index")));
}

/// A model whose graph and whose variables both tell their generation.
fn export(folder: &Path, generation: i32) {
    let graph = format!("node {{ name: '{generation}' op: 'NoOp' }}");
    let graph_def = Some(message::graph_def(graph.into()).unwrap());
    let meta_graphs = vec![MetaGraphDef { graph_def, ..MetaGraphDef::default() }];
    let model = proto::SavedModel { saved_model_schema_version: 1, meta_graphs };
    let variables = ["a", "b"].map(|key| (key, Tensor::scalar(generation)));
    saved_model::write(folder, &model.encode_to_vec(), &variables).unwrap();
}

/// The generation of a model's graph.
fn generation_of_graph(files: &ModelFiles) -> i32 {
    files.meta_graph.graph_def.as_ref().unwrap().node[0].name.parse().unwrap()
}

/// The generation of the checkpoint that goes with a model's graph.
fn generation_of_weights(files: &ModelFiles) -> i32 {
    let model_files::Variables::Checkpoint(prefix) = &files.variables else {
        panic!("a graph comes with its checkpoint")
    };
    read_checkpoint(prefix).expect("a graph comes with its weights")
}

fn read_export(folder: &Path) -> Result<i32> {
    let restore = |files: &ModelFiles| Ok(generation_of_weights(files));
    let (files, restored) = model_files::load(folder, NO_TAGS, &model_files::refuse, Ok, restore)?;
    let generation = generation_of_graph(&files);
    assert_eq!(restored, generation);
    assert_eq!(read_checkpoint(folder).expect("the folder leads to the weights"), generation);
    Ok(generation)
}

#[test]
fn a_model_that_is_replaced_while_it_loads_is_loaded_again() {
    let folder = TempDir::new().unwrap();
    export(folder.path(), 1);
    let mut is_first = true;
    let restore = |files: &ModelFiles| {
        if std::mem::take(&mut is_first) {
            export(folder.path(), 2);
        }
        Ok(generation_of_weights(files))
    };
    let (files, restored) =
        model_files::load(folder.path(), NO_TAGS, &model_files::refuse, Ok, restore).unwrap();
    assert_eq!(generation_of_graph(&files), 2);
    assert_eq!(restored, 2);
}

#[test]
fn an_export_leaves_the_old_model_or_the_new() {
    survives_kills(export, read_export);
}

#[test]
fn a_staged_copy_does_not_hide_what_another_program_wrote_later() {
    let write = |generation| move |at: &Path| save_one(&at.join("m"), &["a", "b"], generation);
    let later = states_from(&State::new(), write(2)).pop().unwrap();
    for mut state in states_from(&State::new(), write(1)) {
        state.extend(later.clone());
        assert_eq!(read_checkpoint(folder_in(&state).path()).unwrap(), 2);
    }
}

#[test]
fn writers_of_one_checkpoint_take_turns() {
    let folder = TempDir::new().unwrap();
    let prefix = &folder.path().join("m");
    std::thread::scope(|scope| {
        for writer in 0..4 {
            scope.spawn(move || (0..10).for_each(|_| save_one(prefix, &["a", "b"], writer)));
        }
    });
    read_checkpoint(prefix).unwrap();
    // Only the index and its shard are left.
    assert_eq!(state_of(folder.path()).len(), 2);
}

#[test]
fn an_open_checkpoint_keeps_its_weights_when_it_is_replaced() {
    let folder = TempDir::new().unwrap();
    let prefix = &folder.path().join("m");
    save_one(prefix, &["a"], 1);
    let opened = Checkpoint::find(prefix).unwrap();
    save_one(prefix, &["a"], 2);
    assert_eq!(opened.weight("a").unwrap(), Tensor::scalar(1));
}

#[test]
fn a_reader_of_the_staged_copy_does_not_hold_up_the_next_save() {
    let write = |generation| move |at: &Path| save_one(&at.join("m"), &["a", "b"], generation);
    let is_only_staged = |state: &State| {
        state.contains_key(Path::new("m.index.tenon-staged"))
            && !state.contains_key(Path::new("m.index"))
    };
    let folder =
        folder_in(&states_from(&State::new(), write(1)).into_iter().find(is_only_staged).unwrap());
    let opened = Checkpoint::find(folder.path()).unwrap();
    write(2)(folder.path());
    assert_eq!(read_checkpoint(folder.path()).unwrap(), 2);
    assert_eq!(opened.weight("a").unwrap(), Tensor::scalar(1));
    drop(opened);
    assert_eq!(state_of(folder.path()).len(), 2);
}

/// Virus scanners and indexers open new files for a moment, and let nobody remove them meanwhile.
#[cfg(windows)]
#[test]
fn a_save_waits_for_a_program_that_has_a_file_open() {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    let folder = TempDir::new().unwrap();
    let prefix = &folder.path().join("m");
    save_one(prefix, &["a", "b"], 1);
    let index = prefix.with_extension("index");
    let scanned = fs::File::options().read(true).share_mode(FILE_SHARE_READ).open(index).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| save_one(prefix, &["a", "b"], 2));
        std::thread::sleep(std::time::Duration::from_millis(300));
        drop(scanned);
    });
    assert_eq!(read_checkpoint(prefix).unwrap(), 2);
}

#[cfg(windows)]
#[test]
fn a_save_clears_what_a_killed_removal_has_left() {
    let folder = folder_in(&State::from([(".tenon-removed-7-0".into(), Some("old".into()))]));
    save_one(&folder.path().join("m"), &["a"], 1);
    assert_eq!(state_of(folder.path()).len(), 2);
}

#[test]
fn writers_of_one_file_take_turns() {
    let folder = TempDir::new().unwrap();
    let file = &folder.path().join("file");
    replace::replace_file(file, &[0; 100]).unwrap();
    let before = folder.path().join("before");
    fs::hard_link(file, &before).unwrap();
    std::thread::scope(|scope| {
        for writer in 1..5 {
            let write = move |_| replace::replace_file(file, &[writer; 100]).unwrap();
            scope.spawn(move || (0..20).for_each(write));
        }
    });
    // No writer has written into the old file.
    assert_eq!(fs::read(before).unwrap(), [0; 100]);
    assert_eq!(state_of(folder.path()).len(), 2);
}

#[test]
fn a_folder_in_the_way_is_refused_and_kept() {
    for name in ["m.index", "m.data-00000-of-00001"] {
        let notes = Path::new(name).join("notes");
        let before = State::from([(name.into(), None), (notes, Some("mine".into()))]);
        let folder = folder_in(&before);
        let value = Tensor::scalar(1);
        let tensors = [SavedTensor::whole("a", &value)].into_iter();
        let error = save(&folder.path().join("m"), tensors).unwrap_err();
        assert!(error.to_string().contains("is a directory"), "{error}");
        assert_eq!(state_of(folder.path()), before);
    }
}

#[test]
fn a_full_disk_leaves_the_old_files_alone() {
    let folder = TempDir::new().unwrap();
    export(folder.path(), 1);
    let before = state_of(folder.path());
    let key = folder.path().join("saved_model.pb");
    let fill_disk = |draft: &Path| {
        fs::write(draft.join("half"), "half").unwrap();
        Err(file::write_error(&key, &io::ErrorKind::StorageFull.into()))
    };
    let error = replace::replace_set(&key, Vec::new, fill_disk).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
    assert_eq!(state_of(folder.path()), before);
}

#[test]
fn a_single_file_is_the_old_one_or_the_new() {
    let holding = |text: &str| State::from([("file".into(), Some(text.into()))]);
    let write = |text: &'static str| {
        move |at: &Path| replace::replace_file(&at.join("file"), text.as_bytes()).unwrap()
    };
    for state in states_from(&holding("old"), write("new")) {
        let contents = state[Path::new("file")].as_deref().unwrap();
        assert!(contents == b"old" || contents == b"new");
        assert_eq!(states_from(&state, write("next")).pop().unwrap(), holding("next"));
    }
}
