//! From Python's objects to JSON values, and from tagloom's errors to Python's.

use std::io;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyMapping, PySequence, PyString};
use serde_json::{Map, Value};

/// The limit on nesting, the same as for JSON files. It also stops the conversion of a list that holds itself.
const MAX_DEPTH: usize = 128;
/// The members of a record that mean something to tagloom, whatever the model.
const KNOWN_MEMBERS: [&str; 8] =
    ["tokens", "words", "text", "offsets", "sentences", "tags", "spans", "labels"];

/// The exception for `error`: the matching `OSError` if it comes from I/O, and else a `ValueError`.
pub fn raise(error: impl Into<tagloom::Error>) -> PyErr {
    let error = error.into();
    match error.kind() {
        tagloom::ErrorKind::Io(kind) => io::Error::new(kind, error.to_string()).into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

pub fn to_value(object: &Bound<PyAny>) -> PyResult<Value> {
    convert(object, MAX_DEPTH)
}

/// As [`to_value`], but a member that tagloom does not read may be of any type. If it cannot be converted it becomes
/// null here, and the Python side still has the original.
pub fn sentence_to_value(sentence: &Bound<PyAny>) -> PyResult<Value> {
    let Ok(mapping) = sentence.cast::<PyMapping>() else { return to_value(sentence) };
    members(mapping, |key, value| match to_value(value) {
        Err(error) if !KNOWN_MEMBERS.contains(&key) && error.is_instance_of::<PyTypeError>(value.py()) => {
            Ok(Value::Null)
        }
        result => result,
    })
}

/// Converts a mapping to a JSON object, each value by `convert`.
fn members(
    mapping: &Bound<PyMapping>,
    convert: impl Fn(&str, &Bound<PyAny>) -> PyResult<Value>,
) -> PyResult<Value> {
    let member = |item: Bound<PyAny>| {
        let (key, value): (Bound<PyAny>, Bound<PyAny>) = item.extract()?;
        let key = key.str()?.to_str()?.to_owned();
        convert(&key, &value).map(|value| (key, value))
    };
    mapping.items()?.into_iter().map(member).collect::<PyResult<Map<_, _>>>().map(Value::Object)
}

/// `depth` is how many more levels of nesting are allowed.
fn convert(object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    let Some(depth) = depth.checked_sub(1) else {
        return Err(PyValueError::new_err(format!("a value nests deeper than the limit of {MAX_DEPTH}")));
    };
    if let Ok(text) = object.cast::<PyString>() {
        Ok(text.to_str()?.into())
    } else if let Ok(number) = object.cast::<PyFloat>() {
        // NaN, which is how pandas marks a missing value, becomes null.
        Ok(number.value().into())
    } else if object.is_none() {
        Ok(Value::Null)
    } else if let Ok(truth) = object.cast::<PyBool>() {
        Ok(truth.is_true().into())
    } else if object.is_instance_of::<PyInt>() {
        let small =
            object.extract::<i64>().map(Value::from).or_else(|_| object.extract::<u64>().map(Value::from));
        small.or_else(|_| object.extract::<f64>().map(Value::from))
    } else if object.is_instance_of::<PySequence>() && !object.is_instance_of::<PyBytes>() {
        object.try_iter()?.map(|item| convert(&item?, depth)).collect()
    } else if let Ok(mapping) = object.cast::<PyMapping>() {
        members(mapping, |_, value| convert(value, depth))
    } else {
        // Arrays, tensors and their scalars have `tolist`, and paths have `__fspath__`.
        for method in [intern!(object.py(), "tolist"), intern!(object.py(), "__fspath__")] {
            if object.hasattr(method)? {
                return convert(&object.call_method0(method)?, depth);
            }
        }
        let name = object.get_type().name()?;
        Err(PyTypeError::new_err(format!(
            "a value of type {name} cannot be read\nhelp: use strings, numbers, lists, dicts or arrays"
        )))
    }
}
