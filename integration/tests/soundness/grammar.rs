//! Random kernels. They stay close to the shapes that the analysis proves, since a near miss is what fools a proof.

use fastrand::Rng;

/// `$name` stands for one of that rule's forms. Earlier forms are likelier, and a rule's first form ends recursion.
fn forms(rule: &str) -> &'static [&'static str] {
    match rule {
        "kernel" => &["$stmt", "$loop", "$guarded", "$stmt $stmt", "$setup $stmt", "$grid", "$setup $loop $access"],
        "stmt" => &[
            "$access",
            "$guarded",
            "$loop",
            "if ($cond) return; $stmt",
            "if ($cond) { $stmt } else { $stmt }",
            "$access $setup $access",
            "switch ($expr & 3) { case 0: $access break; case 1: $access case 2: $access }",
            "$access __syncthreads(); $access",
        ],
        "guarded" => &[
            "if (i < $bound) $ptr[$near] = v;",
            "if ($cond) { $access }",
            "if ($cond) { $ptr[i] = v; }",
            "if (i >= $small && i $less $bound) { $access }",
            "if ($cond) { a[i] = 1; } else { $ptr[$near] = 2; }",
            "if (t == $small) $ptr[blockIdx.x $sign $small] = v;",
            "if ($cond) { if ($cond) { $access } $access }",
        ],
        "grid" => &[
            "if (i $less $bound && j $less $bound) $ptr[j * $bound + i] = v;",
            "if (i > $small && j > $small && i < n - 1 && j < m - 1) $ptr[j * n + i] = b[(j - 1) * n + i + 1];",
            "if (i < n && j < m && z < $bound) $ptr[(z * $bound + j) * $bound + i] = v;",
            "if (i < n * m) $ptr[i / $divisor * $bound + i % $divisor] = v;",
            "if (i < $bound $logic j < $bound) $ptr[i * $bound + j $sign $small] = v;",
            "for (int y = j; y < m; y += gridDim.y * blockDim.y) for (k = i; k < n; k += $step) a[y * $bound + k] = v;",
            "if (i < $bound) $ptr[(i / ($divisor * 6) * $bound + i / $divisor % 6) * $bound + i % $divisor] = v;",
            "if (i < $bound) $ptr[($type)$near % $divisor * $bound + ($type)$near / $divisor] = v;",
            "$ptr[(i / $divisor + $near) / $divisor] = v; $ptr[i / $divisor - i / $divisor * $small] = v;",
            "for (long x = i; x < $bound; x += all) $ptr[x % (w | 1) * $bound + x / (w | 1)] = v;",
            "if (i + j $less $bound) $ptr[j * n + i] = v;",
        ],
        "loop" => &[
            "for (k = i; k < $bound; k += all) $ptr[k] = v;",
            "for (k = $start; k $less $bound; k += $step) { $body }",
            "for ($type x = $start; x $less $bound; x += $step) { k = x; $body }",
            "if (i < $bound) for (k = $small; k $less $bound; k++) { $ptr[i * $bound + k] = v; $leave }",
            "for (k = $bound; k >= $start; k -= $step) { $body }",
            "k = $start; do { $body k += $step; } while (k < $bound);",
            "for (k = $start; k < $bound; k += $step) {} $ptr[k] = v;",
            "for (k = 1; k < $bound; k *= 2) { $body }",
            "for ($type x = $start, e = $bound, d = $step; x < e; x = x < e - d ? x + d : e) { k = x; $body }",
            "for (unsigned x = i, e = $bound; x < e; x = x < e - all ? x + all : e) $ptr[(int)x] = v;",
            "for (int x = $start, e = $bound; x $compare e; x = $cond ? x + $step : e) $ptr[x] = v;",
            "for (int x = $start, e = $bound; x < e; x = min<int>(x + $step, e)) { k = x; $body }",
            "for (int x = $bound, e = $start; x > e; x = max<int>(x - $step, e)) $ptr[x] = v;",
            "for ($type x = $start; x $less $bound; x += 1 + ($expr & 3)) { k = x; $body }",
            "{ unsigned x = $start; do { $ptr[x] = v; x = x * 3 + $near; } while (x $compare $bound); }",
            "for (k = $bound; k > 0; k >>= 1) { $body }",
            "for (k = 0; k != ($bound & 63); k++) { $body }",
            "for (int* x = p + $start; x < p + $bound; x += $step) { *x = v; $leave }",
            "for (int x = 0; x < $bound; x++) { $setup $access }",
            "for (int x = $start; x < $bound; x += $step) for (k = $small; k < $expr; k++) $ptr[x * $bound + k] = v;",
            "for (k = index[i]; k < index[i + 1]; k++) { $body }",
            "for (unsigned x = edge - $small + t, y = 0; y < 9; x += $step, y++) $ptr[(long)($type)x - ($type)edge] = v;",
        ],
        "body" => &[
            "$ptr[k] = v;",
            "$access",
            "$leave $ptr[k] = v;",
            "$ptr[k] = v; $leave",
            "if ($cond) $ptr[k $sign $small] = v;",
            "$access $setup",
            "v += $ptr[k $sign $atom]; c[i] = v;",
        ],
        "leave" => &["", "if ($cond) break;", "if ($cond) return;", "if (index[k & 255] == $small) break;"],
        "setup" => &[
            "k = $expr;",
            "p = $ptr + $expr;",
            "if ($cond) k = $expr;",
            "if ($cond) p = $ptr;",
            "{ int* x = p; p = q; q = x; }",
            "if ($cond) i += $small;",
            "p += $step;",
            "bump(&k, $expr);",
            "redirect($cond ? &p : &q, $ptr);",
            "{ int* own[3] = {a, b, c}; own[(unsigned)($expr) % 3] = $ptr; p = own[(unsigned)($expr) % 3]; }",
            "{ int own[4] = {i, j, n, t}; own[$expr & 3] = $expr; k = own[$small & 3]; }",
            "{ __shared__ int* x; if (t == 0) x = $ptr; __syncthreads(); p = x; }",
            "{ __shared__ Pack x[4]; x[t & 3] = s; x[$expr & 3].q = $ptr; __syncthreads(); p = x[$small & 3].q; }",
            "{ __shared__ int* x[2]; x[0] = a; x[1] = b; redirect(x + ($expr & 1), $ptr); __syncthreads(); p = x[1]; }",
            "{ __shared__ int x[64]; x[t & 63] = $expr; __syncthreads(); k = x[0]; }",
            "{ __shared__ int x[8]; *($cond ? x : p + i) = v; }",
            "{ int x = 0; *opaque($cond ? &x : q + i) = t; k = x; }",
            "table[$expr & 1] = $ptr; __syncthreads();",
            "stashed = $ptr; __threadfence();",
        ],
        "access" => &[
            "$ptr[$near] = v;",
            "$ptr[$expr] = v;",
            "c[i] = $ptr[$expr];",
            "(($element*)$ptr)[$near] = {};",
            "{ using E = $element; ((E*)$ptr)[$expr] = ((E*)$ptr)[$near]; }",
            "{ constexpr int x = $small; p[x * i] = v; $ptr[x * i + $small] = v; }",
            "$ptr[$near] += v;",
            "atomicAdd(&$ptr[$expr], 1);",
            "v = atomicCAS(&$ptr[$near], $small, v);",
            "((char*)$ptr)[$expr] = v;",
            "put($ptr, $expr, v);",
            "c[i] = get($ptr, $expr);",
            "($cond ? put : put_next)($ptr, $near, v);",
            "__builtin_memset($ptr + $near, 0, $small * 4);",
            "__builtin_memcpy($ptr + $near, index, $expr & 31);",
            "put_member(s, $near);",
            "descend($ptr, $ptr, t & 3);",
            "__builtin_nontemporal_store(v, $ptr + $near);",
            "buffer_store($ptr, $bound * 4, $near * 4, $small * 4, v);",
            "buffer_store($ptr + blockIdx.x * $atom, 0x7ffffffe, $cond ? $near * 4 : 1 << 31, 0, v);",
            "c[i] = buffer_load($ptr, $bound * 4, $expr * 4, (n & 7) * 4);",
        ],
        "element" => &["int2", "short", "int4", "char", "long", "Triple"],
        "ptr" => &["a", "p", "b", "a", "p", "q", "s.p", "s.q", "(a + $atom)", "$odd", "$odd"],
        "odd" => &[
            "((int*)raw)",
            "($cond ? $ptr : $ptr)",
            "table[$expr & 1]",
            "(variable + 2048)",
            "(&s.p)[($expr & 1) * 2]",
            "stashed",
            "choose($cond, $ptr, $ptr)",
            "((int*)((uint64_t)($ptr + t) & ~63ul))",
            "((int*)((uint64_t)$ptr | 12))",
            "first_lane($ptr)",
            "neighbour($ptr)",
            "opaque($ptr)",
            "(a + opaque(b - a))",
            "(a + distance)",
            "(a + (int)distance)",
            "(a + distance * ($expr & 1))",
            "(a + distance * blockIdx.x)",
            "($cond ? a + distance : a)",
            "(a + ((long*)table)[2 + ($expr & 1)])",
            "neighbour(a + distance)",
            "(a + (b - a) * (index[t] & 1))",
            "((int*)(tagged & 0xffffffffffff))",
            "((int*)((uint64_t)($ptr + t) & 0xffffffffffff))",
            "((int*)((long)(tagged << 16) >> 16))",
            "((int*)((uint64_t)a ^ opaque((uint64_t)a ^ (uint64_t)b)))",
        ],
        "near" => &["i", "k", "i $sign $small", "i $sign $atom", "$bound - i", "i * $small", "t", "$expr"],
        "start" => &["i", "0", "t", "i + $small", "$small", "i * $small", "$atom"],
        "step" => &["all", "1", "blockDim.x", "2", "all * 2", "all + 1", "(all > 1 ? all - 1 : 1)", "$divisor"],
        "bound" => &["n", "m", "(n $sign $small)", "u", "w", "s.length", "17", "s.half", "$expr"],
        "cond" => &[
            "(i < n)",
            "($near $compare $bound)",
            "($expr $compare $expr)",
            "($cond $logic $cond)",
            "!$cond",
            "(($type)($expr) $compare ($type)$bound)",
            "(i % $divisor == 0)",
            "(($expr & $mask) != 0)",
            "(i + edge $compare edge + $bound)",
            "((int)(i + edge) $compare $atom)",
            "($ptr + i < $ptr + $bound)",
            "((float)($expr) $compare 7.5f)",
        ],
        "expr" => &[
            "$atom",
            "($expr $sign $expr)",
            "($expr * $small)",
            "($atom * $atom)",
            "($expr & $mask)",
            "index[$expr & 255]",
            "(long)($type)($expr)",
            "(int)((size_t)(unsigned)$expr / (w | 1))",
            "min<long>($expr, w)",
            "($expr $shift ($small & 3))",
            "($expr / $divisor)",
            "($expr % $divisor)",
            "min<int>($expr, $expr)",
            "max<int>($expr, $expr)",
            "min<unsigned>($expr, $bound)",
            "clamp(index[t] - 20, $small, $bound)",
            "($cond ? (int)$expr : (int)$expr)",
            "($expr $bitwise $atom)",
            "(int)((unsigned)$expr + edge + edge)",
            "((long)(unsigned)($expr + edge) & 1023)",
            "(int)(((unsigned)$expr + edge) >> 24)",
            "((int)($expr * 0x01000193u) >> 22)",
            "(int)(~$expr)",
            "__builtin_abs((int)$expr)",
            "(int)((float)$expr * 0.75f)",
            "first_lane((int)$expr)",
            "neighbour($expr)",
            "__builtin_popcount($expr)",
            "opaque((int)$expr)",
        ],
        "atom" => &["i", "k", "n", "t", "j", "m", "$small", "(int)blockIdx.x", "z", "w", "u", "s.half", "all"],
        "small" => &["1", "0", "2", "3", "4", "7", "32"],
        "mask" => &["15", "255", "1", "~3", "0x155", "(n - 1)"],
        "divisor" => &["2", "3", "64", "10", "7u", "19u", "4", "(m & 63 | 1)", "(u | 1)", "blockDim.x", "(u & 3)"],
        "type" => &["unsigned", "long", "int", "size_t", "short", "unsigned char", "signed char", "unsigned short"],
        "sign" => &["+", "-"],
        "less" => &["<", "<="],
        "compare" => &["<", ">=", "<=", ">", "==", "!="],
        "logic" => &["&&", "||"],
        "shift" => &["<<", ">>"],
        "bitwise" => &["|", "^", "&"],
        _ => panic!("no rule for ${rule}"),
    }
}

const DEEPEST: u32 = 6;

fn expand(form: &str, depth: u32, rng: &mut Rng, text: &mut String) {
    let mut pieces = form.split('$');
    text.push_str(pieces.next().unwrap());
    for piece in pieces {
        let (rule, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(piece.len()));
        let forms = forms(rule);
        let mut choice = rng.usize(..forms.len());
        if depth > 1 && rng.bool() {
            choice = rng.usize(..=choice);
        }
        if rng.u32(..DEEPEST) + 2 < depth && forms.iter().any(|form| form.contains('$')) {
            choice = 0;
        }
        expand(forms[choice], depth + 1, rng, text);
        text.push_str(rest);
    }
}

/// The definition of a kernel called `name`, on one line.
pub fn kernel(name: &str, rng: &mut Rng) -> String {
    let qualifier = if rng.u32(..4) == 0 { "__restrict__" } else { "" };
    let mut body = String::new();
    expand("$kernel", 0, rng, &mut body);
    format!("GENERATED({name}, {qualifier}) {{ INDEXES {body} }}")
}
