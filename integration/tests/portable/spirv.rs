//! SPIR-V that only other producers write.

use hipskip::code::{Access, CodeObject, Fact, Kernel, Qualifiers, Result, Source};
use rspirv::spirv::{Decoration, FunctionParameterAttribute as Attribute, MAGIC_NUMBER, Op};

use crate::{digest, load};

const BACKEND: u32 = 43;
const TRANSLATOR: u32 = 6;

const VOID: u32 = 1;
const INT: u32 = 2;
const POINTER: u32 = 3;
const SIGNATURE: u32 = 4;
const KERNEL: u32 = 10;
const FIRST: u32 = 11;
const SECOND: u32 = 12;
const IMPORTED: u32 = 20;

fn op(op: Op, operands: &[u32]) -> Vec<u32> {
    [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat()
}

fn op_with_text(code: Op, before: &[u32], text: &str, after: &[u32]) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    op(
        code,
        &[before, &bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect::<Vec<_>>(), after]
            .concat(),
    )
}

fn attribute(id: u32, attribute: Attribute) -> Vec<u32> {
    op(Op::Decorate, &[id, Decoration::FuncParamAttr as u32, attribute as u32])
}

/// A function of two pointers, which takes the five IDs from `id` on. Without a body it is a declaration.
fn function(id: u32, body: Option<Vec<u32>>) -> Vec<u32> {
    let parameters = [1, 2].map(|index| op(Op::FunctionParameter, &[POINTER, id + index])).concat();
    let body = body.map(|body| [op(Op::Label, &[id + 3]), body, op(Op::Return, &[])].concat());
    [op(Op::Function, &[VOID, id, 0, SIGNATURE]), parameters, body.unwrap_or_default(), op(Op::FunctionEnd, &[])]
        .concat()
}

fn call(caller: u32, callee: u32) -> Vec<u32> {
    op(Op::FunctionCall, &[VOID, caller + 4, callee, caller + 1, caller + 2])
}

/// A module with the kernel `k(global int*, global int*)`.
fn module(generator: u32, annotations: &[Vec<u32>], body: Vec<u32>, functions: &[Vec<u32>]) -> Result<Kernel> {
    let words = [
        vec![MAGIC_NUMBER, 0x1_0400, generator << 16, 1 << 20, 0],
        op(Op::MemoryModel, &[2, 2]),
        op_with_text(Op::EntryPoint, &[6, KERNEL], "k", &[]),
        op_with_text(Op::Decorate, &[IMPORTED, Decoration::LinkageAttributes as u32], "elsewhere", &[1]),
        annotations.concat(),
        op(Op::TypeVoid, &[VOID]),
        op(Op::TypeInt, &[INT, 32, 0]),
        op(Op::TypePointer, &[POINTER, 5, INT]),
        op(Op::TypeFunction, &[SIGNATURE, VOID, POINTER, POINTER]),
        function(IMPORTED, None),
        function(KERNEL, Some(body)),
        functions.concat(),
    ];
    let bytes: Vec<u8> = words.concat().iter().flat_map(|word| word.to_le_bytes()).collect();
    Ok(CodeObject::parse(bytes, "module")?.kernels()[0].clone())
}

#[test]
fn attributes_bound_what_an_unseen_callee_does() {
    let attributes = [
        attribute(FIRST, Attribute::NoWrite),
        attribute(FIRST, Attribute::NoCapture),
        attribute(SECOND, Attribute::NoReadWrite),
    ];
    let kernel = module(BACKEND, &attributes, call(KERNEL, IMPORTED), &[]).unwrap();
    assert_eq!(digest(&kernel), "0:R 8:E ?:RW");
    assert_eq!(kernel.args[0].access(), Fact { access: Access::ReadOnly, source: Source::Spirv });
}

#[test]
fn no_write_that_may_come_from_const_proves_nothing() {
    let no_write = [attribute(FIRST, Attribute::NoWrite)];
    let kernel = module(TRANSLATOR, &no_write, call(KERNEL, IMPORTED), &[]).unwrap();
    assert_eq!((kernel.args[0].access(), kernel.args[0].declared.unwrap().access), (Fact::ASSUMED, Access::ReadOnly));
    let copy = op(Op::CopyMemory, &[FIRST, SECOND]);
    assert_eq!(digest(&module(BACKEND, &no_write, copy, &[]).unwrap()), "0:W 8:R");
}

#[test]
fn type_strings_and_decoration_groups_are_read() {
    let annotations = [
        op_with_text(Op::String, &[30], "kernel_arg_type.k.pair<int,int>*,int*,", &[]),
        op_with_text(Op::String, &[31], "kernel_arg_type_qual.k.const,volatile,", &[]),
        attribute(32, Attribute::NoAlias),
        op(Op::DecorationGroup, &[32]),
        op(Op::GroupDecorate, &[32, FIRST]),
    ];
    let kernel = module(TRANSLATOR, &annotations, Vec::new(), &[]).unwrap();
    let args: Vec<_> = kernel.args.iter().map(|arg| (arg.type_name.as_deref().unwrap(), arg.qualifiers)).collect();
    assert_eq!(args, [("pair<int,int>*", Qualifiers::CONST | Qualifiers::RESTRICT), ("int*", Qualifiers::VOLATILE)]);
    assert_eq!(digest(&kernel), "8:RWV");
}

#[test]
fn an_unknown_instruction_makes_the_kernel_unknown() {
    assert_eq!(digest(&module(BACKEND, &[], vec![1 << 16 | 0xfff0], &[]).unwrap()), "0:RWE 8:RWE ?:RW");
    let asynchronous_copy = op(Op::GroupAsyncCopy, &[INT, 14, 0, FIRST, FIRST, 0, 0, 0]);
    assert_eq!(digest(&module(BACKEND, &[], asynchronous_copy, &[]).unwrap()), "0:RWE ?:RW");
}

#[test]
fn deep_or_branching_calls_hit_the_work_limit() {
    for (depth, calls) in [(1000, 1), (40, 2)] {
        let id = |level: u32| 100 + 5 * level;
        let body = |level| if level == depth { Vec::new() } else { call(id(level), id(level + 1)).repeat(calls) };
        let functions: Vec<_> = (0..=depth).map(|level| function(id(level), Some(body(level)))).collect();
        let kernel = module(BACKEND, &[], call(KERNEL, id(0)), &functions).unwrap();
        assert_eq!(digest(&kernel), "0:RWE 8:RWE ?:RW");
        assert!(kernel.summary().unwrap().unknown_reads.as_ref().unwrap().contains("work limit"));
    }
}

#[test]
fn either_byte_order_is_read() {
    let object = load("opencl.spv");
    let swapped: Vec<u8> = object.bytes().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(CodeObject::parse(swapped, "swapped").unwrap().kernels(), object.kernels());
}

#[test]
fn a_malformed_module_is_refused_with_the_cause() {
    let refusal = |annotation, body| module(BACKEND, &[annotation], body, &[]).unwrap_err().to_string();
    assert!(refusal(vec![0], Vec::new()).contains("is empty"));
    assert!(refusal(op(Op::MemoryModel, &[0, 1]), Vec::new()).contains("graphics shaders"));
    assert!(refusal(op(Op::TypeStruct, &[40, 40]), Vec::new()).contains("type 40 is used before it is defined"));
    assert!(refusal(op(Op::TypeBool, &[INT]), Vec::new()).contains("type 2 is defined twice"));
    assert!(refusal(Vec::new(), op(Op::Store, &[FIRST])).contains("OpStore is too short"));
    assert!(refusal(Vec::new(), call(KERNEL, 999)).contains("truncated"));
}
