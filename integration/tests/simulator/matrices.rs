//! Matrix instructions against plain arithmetic. The layouts here follow AMD's manuals and its matrix calculator, and
//! share no code with the simulator's.

use half::{bf16, f16};
use hipskip::isa::{Kind, Matrix, Type};
use hipskip::sim::machine::Options;

use crate::gpu::{Gpu, line};

// The first vector register of each operand. A sparse instruction has its index where `c` would be.
const A: usize = 8;
const B: usize = 24;
const D: usize = 64;
const C: usize = 128;

/// A lane, and the number of an item in it.
type Cell = (usize, usize);

/// The fields of an instruction that are not registers, named as in MFMA. WMMA has `neg_hi`, `op_sel` and `neg` there.
#[derive(Clone, Copy, Debug, Default)]
struct Fields {
    cbsz: usize,
    abid: usize,
    blgp: usize,
    clamp: bool,
    /// Whether `c` is the inline constant for one.
    c_is_one: bool,
}

struct Case<'a> {
    gpu: &'a Gpu,
    name: String,
    code: [u32; 2],
    matrix: Matrix,
    fields: Fields,
    /// 256 for each lane.
    registers: Vec<u32>,
}

/// The bits of a small integer.
fn encode(value: i32, ty: Type) -> u64 {
    let eight_bit = |fraction_bits: u32, bias: u32| {
        let single = (value as f32).to_bits();
        let exponent = (single >> 23 & 0xff) + bias;
        let size = exponent.saturating_sub(127) << fraction_bits | (single & 0x7f_ffff) >> (23 - fraction_bits);
        u64::from(single >> 31 << 7 | size)
    };
    match ty {
        Type::F64 => f64::from(value).to_bits(),
        Type::F32 => (value as f32).to_bits().into(),
        Type::F16 => f16::from_f32(value as f32).to_bits().into(),
        Type::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
        Type::Fp8 => eight_bit(3, 7),
        Type::Bf8 => eight_bit(2, 15),
        Type::Fp8Fnuz => eight_bit(3, 8),
        Type::Bf8Fnuz => eight_bit(2, 16),
        _ => value as u64 & u64::MAX >> (64 - ty.bits()),
    }
}

impl<'a> Case<'a> {
    fn new(gpu: &'a Gpu, opcode: u32, fields: Fields) -> Option<Self> {
        let prefix = if gpu.target.starts_with("gfx9") { 0x1a7 << 23 } else { 0xcc << 24 };
        let encoded = |c: usize| {
            let first = D | fields.cbsz << 8 | fields.abid << 11 | usize::from(fields.clamp) << 15;
            let second = (256 + A) | (256 + B) << 9 | c << 18 | fields.blgp << 29;
            [prefix | opcode << 16 | first as u32, second as u32]
        };
        let mut code = encoded(256 + C);
        let inst = gpu.decoder().decode(bytemuck::cast_slice(&code), 0);
        let Kind::Matrix(matrix) = inst.kind else { return None };
        if fields.c_is_one {
            code = encoded(if matrix.dst.ty().is_float() { 242 } else { 129 });
        }
        let registers = vec![0x5a5a_5a5a; 64 * 256];
        Some(Self { gpu, name: inst.mnemonic.to_string(), code, matrix, fields, registers })
    }

    fn named(gpu: &'a Gpu, name: &str, fields: Fields) -> Self {
        (0..128).filter_map(|opcode| Self::new(gpu, opcode, fields)).find(|case| case.name == name).unwrap()
    }

    fn is_cdna(&self) -> bool {
        self.gpu.target.starts_with("gfx9")
    }

    fn is_rdna3(&self) -> bool {
        self.gpu.target.starts_with("gfx11")
    }

    fn is_sparse(&self) -> bool {
        self.name.contains("mac_")
    }

    fn put(&mut self, first: usize, (lane, item): Cell, width: usize, bits: u64) {
        for bit in 0..width {
            let at = item * width + bit;
            let register = &mut self.registers[256 * lane + first + at / 32];
            *register = *register & !(1 << (at % 32)) | ((bits >> bit) as u32 & 1) << (at % 32);
        }
    }

    fn put_number(&mut self, first: usize, cell: Cell, ty: Type, value: i32) {
        self.put(first, cell, ty.bits() as usize, encode(value, ty));
    }

    /// Where element `k` of a line of a factor is, of which `depth` are stored.
    fn factor_cell(&self, block: usize, line: usize, k: usize, depth: usize) -> Cell {
        let side = usize::from(self.matrix.side);
        let blocks = usize::from(self.matrix.blocks);
        let width = self.matrix.a.ty().bits() as usize;
        if self.is_rdna3() {
            return (line, k);
        }
        if self.is_cdna() {
            let per_lane = depth / (64 / (side * blocks));
            if per_lane * width == 256 {
                let (lane, item) = self.factor_cell(block, line, k % (depth / 2), depth / 2);
                return (lane, item + k / (depth / 2) * per_lane / 2);
            }
            return (line + side * (block + blocks * (k / per_lane)), k % per_lane);
        }
        let is_wave32 = self.matrix.lanes == 32;
        match width {
            16 if is_wave32 => {
                let run = depth / 4;
                (line + 16 * (k / run % 2), k / (2 * run) * run + k % run)
            }
            16 => (line + 16 * (k / (depth / 4)), k % (depth / 4)),
            _ if is_wave32 || depth * width == 64 => (line + 16 * (k / (depth / 2)), k % (depth / 2)),
            _ => (line + 32 * (k / (depth / 4) % 2) + 16 * (k / (depth / 2)), k % (depth / 4)),
        }
    }

    fn result_cell(&self, block: usize, row: usize, column: usize) -> Cell {
        let side = usize::from(self.matrix.side);
        let width = self.matrix.dst.ty().bits();
        let lanes = usize::from(self.matrix.lanes);
        if self.is_cdna() {
            let height = if width == 64 { 1 } else { 4 };
            let blocks_in_item = 64_usize.div_ceil(side * side / height);
            let rows_in_item = 64 / blocks_in_item / side;
            let row_groups = side / (height * rows_in_item);
            let item = row % height + height * (row / (height * rows_in_item) + row_groups * (block / blocks_in_item));
            let group = block % blocks_in_item + row / height % rows_in_item * blocks_in_item;
            (column + side * group, item)
        } else if self.is_rdna3() {
            let register = row / (lanes / 16);
            let item = if width == 16 { 2 * register + self.fields.abid / 4 } else { register };
            ((16 * row + column) % lanes, item)
        } else if lanes == 32 {
            (16 * (row / 8) + column, row % 8)
        } else {
            (32 * (row / 4 % 2) + 16 * (row / 8) + column, row % 4)
        }
    }

    fn run(&self) -> Vec<u32> {
        let gpu = self.gpu.with_frame_code(bytemuck::cast_slice(&self.code));
        let address = gpu.upload(&self.registers);
        gpu.run("frame", &[address], line(1, self.matrix.lanes.into()));
        gpu.download(address)
    }

    /// Fills the operands with small random numbers, and returns the dense `a`, `b` and `c`, block by block and row by
    /// row. `b` is transposed.
    fn fill(&mut self, random: &mut fastrand::Rng) -> [Vec<i32>; 3] {
        let Matrix { a, b, dst, .. } = self.matrix;
        let side = usize::from(self.matrix.side);
        let depth = usize::from(self.matrix.depth);
        let lines = usize::from(self.matrix.blocks) * side;
        let mut numbers = |count, ty: Type| -> Vec<i32> {
            let least = if ty.is_float() || ty.is_signed() { -2 } else { 0 };
            (0..count).map(|_| random.i32(least..=2)).collect()
        };
        let mut left = numbers(lines * depth, a.ty());
        let right = numbers(lines * depth, b.ty());
        let sums = if self.fields.c_is_one { vec![1; lines * side] } else { numbers(lines * side, dst.ty()) };

        for (at, &value) in right.iter().enumerate() {
            let cell = self.factor_cell(at / depth / side, at / depth % side, at % depth, depth);
            self.put_number(B, cell, b.ty(), value);
        }
        for (at, &value) in sums.iter().enumerate() {
            let cell = self.result_cell(at / side / side, at / side % side, at % side);
            self.put_number(if self.is_sparse() { D } else { C }, cell, dst.ty(), value);
        }
        if self.is_sparse() {
            self.put_sparse(&mut left, random);
            return [left, right, sums];
        }
        for (at, &value) in left.iter().enumerate() {
            let cell = self.factor_cell(at / depth / side, at / depth % side, at % depth, depth);
            self.put_number(A, cell, a.ty(), value);
        }
        [left, right, sums]
    }

    /// Keeps two of every four elements, and clears the others.
    fn put_sparse(&mut self, left: &mut [i32], random: &mut fastrand::Rng) {
        let ty = self.matrix.a.ty();
        let stored = usize::from(self.matrix.depth) / 2;
        let items = usize::from(self.matrix.a.dwords()) * 32 / ty.bits() as usize;
        for (group, four) in left.chunks_mut(4).enumerate() {
            let kept = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]][random.usize(..6)];
            for (at, column) in (2 * group..).zip(kept) {
                let (lane, item) = self.factor_cell(0, at / stored, at % stored, stored);
                self.put_number(A, (lane, item), ty, four[column]);
                self.put(C, (lane, self.fields.abid * items + item), 2, column as u64);
            }
            for column in (0..4).filter(|column| !kept.contains(column)) {
                four[column] = 0;
            }
        }
    }

    /// Runs it on random operands. `expected` gives one result from all of `a`, `b` and `c`, its block, row and column.
    fn check_against(mut self, expected: impl Fn(&[Vec<i32>; 3], [usize; 3]) -> i32) {
        let operands = self.fill(&mut fastrand::Rng::with_seed(5));
        let found = self.run();
        let side = usize::from(self.matrix.side);
        for at in 0..operands[2].len() {
            let place = [at / side / side, at / side % side, at % side];
            let cell = self.result_cell(place[0], place[1], place[2]);
            self.put_number(D, cell, self.matrix.dst.ty(), expected(&operands, place));
        }
        let differing = found.iter().zip(&self.registers).position(|(found, wanted)| found != wanted);
        assert_eq!(differing.map(|at| (at / 256, at % 256)), None, "{} with {:?}", self.name, self.fields);
    }

    /// Checks that each result is its sum of products, with `a` from the block that `a_block` gives.
    fn check(self, a_block: fn(usize) -> usize) {
        let side = usize::from(self.matrix.side);
        let depth = usize::from(self.matrix.depth);
        self.check_against(|[a, b, c], [block, row, column]| {
            let row_of_a = &a[(a_block(block) * side + row) * depth..][..depth];
            let column_of_b = &b[(block * side + column) * depth..][..depth];
            c[(block * side + row) * side + column] + dot(row_of_a, column_of_b)
        });
    }
}

fn dot(a: &[i32], b: &[i32]) -> i32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn gpu(target: &'static str) -> Gpu {
    Gpu::new("arithmetic", target, Options::default())
}

#[test]
fn every_matrix_instruction_gives_the_plain_product() {
    let wave64 = |target| Gpu::new("arithmetic-wave64", target, Options::default());
    let gpus = [
        (gpu("gfx90a"), 27),
        (gpu("gfx942"), 46),
        (gpu("gfx950"), 64),
        (gpu("gfx1100"), 6),
        (gpu("gfx1201"), 22),
        (wave64("gfx1100"), 6),
        (wave64("gfx1201"), 22),
    ];
    for (gpu, count) in gpus {
        let cases: Vec<_> = (0..128).filter_map(|opcode| Case::new(&gpu, opcode, Fields::default())).collect();
        assert_eq!(cases.len(), count);
        for case in cases {
            let Matrix { side, depth, .. } = case.matrix;
            assert!(case.name.contains(&format!("_{side}x{side}x{depth}")), "{}: {:?}", case.name, case.matrix);
            case.check(|block| block);
        }
    }
}

#[test]
fn each_factor_has_the_type_that_the_name_gives_it() {
    let types = |target, name, blgp| {
        let Matrix { a, b, dst, .. } = Case::named(&gpu(target), name, Fields { blgp, ..Fields::default() }).matrix;
        [a.ty(), b.ty(), dst.ty()]
    };
    assert_eq!(types("gfx90a", "v_mfma_f32_32x32x8bf16_1k", 0), [Type::Bf16, Type::Bf16, Type::F32]);
    assert_eq!(types("gfx90a", "v_mfma_i32_16x16x16i8", 0), [Type::I8, Type::I8, Type::I32]);
    assert_eq!(types("gfx942", "v_mfma_f32_16x16x32_bf8_fp8", 0), [Type::Bf8Fnuz, Type::Fp8Fnuz, Type::F32]);
    assert_eq!(types("gfx950", "v_mfma_f32_16x16x32_fp8_bf8", 0), [Type::Fp8, Type::Bf8, Type::F32]);
    assert_eq!(types("gfx1201", "v_wmma_i32_16x16x32_iu4", 2), [Type::U4, Type::I4, Type::I32]);
}

#[test]
fn a_constant_addend_a_signed_factor_the_high_half_and_each_set_of_indexes_are_followed() {
    let plain = Fields::default();
    let cases = [
        ("gfx942", "v_mfma_f64_16x16x4_f64", Fields { c_is_one: true, ..plain }),
        ("gfx942", "v_mfma_i32_32x32x16_i8", Fields { c_is_one: true, ..plain }),
        ("gfx1201", "v_wmma_f16_16x16x16_f16", Fields { c_is_one: true, ..plain }),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8", Fields { blgp: 1, ..plain }),
        ("gfx1201", "v_wmma_i32_16x16x16_iu4", Fields { blgp: 3, ..plain }),
        ("gfx1100", "v_wmma_bf16_16x16x16_bf16", Fields { abid: 4, ..plain }),
        ("gfx942", "v_smfmac_f32_16x16x32_f16", Fields { abid: 3, ..plain }),
        ("gfx942", "v_smfmac_i32_32x32x32_i8", Fields { abid: 1, ..plain }),
        ("gfx1201", "v_swmmac_f32_16x16x32_f16", Fields { abid: 1, ..plain }),
    ];
    for (target, name, fields) in cases {
        Case::named(&gpu(target), name, fields).check(|block| block);
    }
}

#[test]
fn blocks_of_either_factor_can_be_broadcast() {
    let gpu = gpu("gfx90a");
    Case::named(&gpu, "v_mfma_f32_4x4x4f16", Fields { cbsz: 2, abid: 1, ..Fields::default() })
        .check(|block| block / 4 * 4 + 1);

    // Each block of this instruction is 16 lanes.
    let sources = [[0, 1, 2, 3], [0, 1, 0, 1], [2, 3, 2, 3], [1, 2, 3, 0], [0; 4], [1; 4], [2; 4], [3; 4]];
    for (blgp, source) in sources.into_iter().enumerate() {
        let case = Case::named(&gpu, "v_mfma_f32_16x16x1f32", Fields { blgp, ..Fields::default() });
        case.check_against(|[a, b, c], [block, row, column]| {
            a[16 * block + row] * b[16 * source[block] + column] + c[256 * block + 16 * row + column]
        });
    }
}

#[test]
fn operands_can_be_negated() {
    let cdna = gpu("gfx942");
    let case = Case::named(&cdna, "v_mfma_f64_16x16x4_f64", Fields { blgp: 0b001, ..Fields::default() });
    case.check_against(|[a, b, c], [_, row, column]| c[16 * row + column] - dot(&a[4 * row..][..4], &b[4 * column..]));

    // The low halves of `a` are negated, and `c` loses its sign.
    let rdna = gpu("gfx1100");
    let case = Case::named(&rdna, "v_wmma_f32_16x16x16_f16", Fields { blgp: 1, cbsz: 4, ..Fields::default() });
    case.check_against(|[a, b, c], [_, row, column]| {
        let terms = (0..16).map(|k| [-1, 1][k % 2] * a[16 * row + k] * b[16 * column + k]);
        terms.sum::<i32>() + c[16 * row + column].abs()
    });
}

#[test]
fn an_integer_sum_wraps_or_under_clamp_saturates() {
    let gpu = gpu("gfx1201");
    for (clamp, expected) in [(false, 0x8000_000f), (true, 0x7fff_ffff)] {
        let mut case = Case::named(&gpu, "v_wmma_i32_16x16x16_iu8", Fields { clamp, ..Fields::default() });
        for lane in case.registers.chunks_mut(256) {
            lane[A..D].fill(0x0101_0101);
            lane[C..].fill(0x7fff_ffff);
        }
        assert_eq!(case.run()[D], expected);
    }
}
