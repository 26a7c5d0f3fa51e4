//! The hand-written bindings agree with `c_api.h`. Rust's layouts and numbers are written out as
//! static assertions, which a C compiler checks against the header.

#[allow(dead_code)]
#[path = "../src/native/bindings.rs"]
mod bindings;

use std::ffi::c_char;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use lakesift_sql::ErrorKind;

use crate::bindings::*;

fn equal(c: &str, rust: usize) -> String {
    format!("_Static_assert({c} == {rust}, \"Rust has {rust} for {c}\");\n")
}

fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// Takes every field of the C struct in order, each after the path of its Rust counterpart.
macro_rules! layout {
    ($rust:ty as $c:ident { $($($path:ident).+ => $field:ident),+ $(,)? }) => {{
        let c = stringify!($c);
        let mut source = equal(&format!("sizeof({c})"), size_of::<$rust>());
        source += &equal(&format!("_Alignof({c})"), align_of::<$rust>());
        $(
            let field = stringify!($field);
            source += &equal(&format!("offsetof({c}, {field})"), offset_of!($rust, $($path).+));
            let size = size_of_field(|value: &$rust| &value.$($path).+);
            source += &equal(&format!("sizeof((({c}*)0)->{field})"), size);
        )+
        // A new C field that fits in padding changes no size, but is missing from this list.
        let fields = [$(concat!("v.", stringify!($field))),+].join(", ");
        source + &format!("{c} copy_{c}({c} v) {{ return ({c}){{{fields}}}; }}\n")
    }};
}

fn structs() -> String {
    [
        layout!(List<*const c_char> as lakesift_strings { items => items, count => count }),
        layout!(OptionPair as lakesift_option { key => key, value => value }),
        layout!(List<OptionPair> as lakesift_option_map { items => items, count => count }),
        layout!(Control as lakesift_control {
            should_stop => should_stop, on_progress => on_progress, context => context,
        }),
        layout!(Parameter as lakesift_parameter {
            kind => type, nanos => nanos, integer => integer, real => real,
            data.items => data, data.count => size,
        }),
        layout!(Where as lakesift_where {
            predicate => predicate, params.items => params, params.count => param_count,
            row_ids.items => row_ids, row_ids.count => row_id_count, filter => filter,
        }),
        layout!(Queries as lakesift_queries {
            values => values, count => count, dimension => dimension, batch => batch,
        }),
        layout!(OpenOptions as lakesift_open_options {
            snapshot => snapshot, tag => tag, as_of_millis => as_of_millis, branch => branch,
            storage => storage,
        }),
        layout!(SearchOptions as lakesift_search_options {
            filter => where, select => select, column => column, metric => metric,
            recall => recall, nprobe => nprobe, exact => exact, indexed_only => indexed_only,
            ignore_indexes => ignore_indexes, refine => refine, min_score => min_score,
            control => control,
        }),
        layout!(QueryParams as lakesift_query_params {
            values => values, count => count, width => width,
        }),
        layout!(SearchExtras as lakesift_search_extras {
            query_params => query_params, group_by => group_by, group_size => group_size,
            offset => offset, similar_to => similar_to, include_self => include_self,
            unlimited => unlimited,
        }),
        layout!(List<u8> as lakesift_text { items => data, count => size }),
        layout!(TextQueries as lakesift_text_queries {
            texts.items => items, texts.count => count, batch => batch,
        }),
        layout!(Route as lakesift_route {
            vectors => vectors, text => text, column => column, limit => limit, weight => weight,
            nprobe => nprobe, refine => refine,
        }),
        layout!(TextOptions as lakesift_text_options {
            text => text, text_column => text_column, fusion => fusion,
            vector_weight => vector_weight, text_weight => text_weight,
            routes.items => routes, routes.count => route_count,
        }),
        layout!(ScanOptions as lakesift_scan_options {
            filter => where, select => select, limit => limit, control => control,
        }),
    ]
    .concat()
}

fn constants() -> String {
    let numbers = [
        ("PARAMETER_NULL", PARAMETER_NULL),
        ("PARAMETER_BOOL", PARAMETER_BOOL),
        ("PARAMETER_INT", PARAMETER_INT),
        ("PARAMETER_DOUBLE", PARAMETER_DOUBLE),
        ("PARAMETER_STRING", PARAMETER_STRING),
        ("PARAMETER_DECIMAL", PARAMETER_DECIMAL),
        ("PARAMETER_BYTES", PARAMETER_BYTES),
        ("PARAMETER_DATE", PARAMETER_DATE),
        ("PARAMETER_TIME", PARAMETER_TIME),
        ("PARAMETER_TIMESTAMP", PARAMETER_TIMESTAMP),
        ("PARAMETER_LIST", PARAMETER_LIST),
        ("ERROR_INVALID_ARGUMENT", ErrorKind::InvalidArgument as i32),
        ("ERROR_NOT_FOUND", ErrorKind::NotFound as i32),
        ("ERROR_CORRUPT", ErrorKind::Corrupt as i32),
        ("ERROR_UNSUPPORTED", ErrorKind::Unsupported as i32),
        ("ERROR_CONFLICT", ErrorKind::Conflict as i32),
        ("ERROR_IO", ErrorKind::Io as i32),
        ("ERROR_CANCELLED", ErrorKind::Cancelled as i32),
        ("ERROR_OUT_OF_MEMORY", ErrorKind::OutOfMemory as i32),
        ("ERROR_INTERNAL", ErrorKind::Internal as i32),
    ];
    let numbers = numbers.map(|(name, number)| equal(&format!("LAKESIFT_{name}"), number as usize));
    numbers.concat() + &equal("sizeof(lakesift_error_kind)", size_of::<std::ffi::c_int>())
}

#[test]
fn layouts_and_numbers_are_those_of_the_header() -> std::io::Result<()> {
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bindings.c");
    fs::write(&file, format!("#include <lakesift/c_api.h>\n{}{}", structs(), constants()))?;
    let compiled = Command::new(env::var("CC").unwrap_or_else(|_| "cc".to_owned()))
        .args(["-std=c11", "-fsyntax-only", "-Werror=missing-field-initializers"])
        .arg(concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../include"))
        .arg(file)
        .output()?;
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
    Ok(())
}
