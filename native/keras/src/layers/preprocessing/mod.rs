//! The preprocessing layers for categories, text, images and sound, as they behave at inference.

pub mod audio;
pub mod augmentation;
pub mod categories;
pub mod composition;
pub mod contrast;
mod encoding;
pub mod images;
pub mod lookup;
pub mod text;
mod vocabulary;
