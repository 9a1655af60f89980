use super::*;

const COLUMNS: usize = 64;
/// Counts of rows, and depths: less than a tile, whole tiles, and tiles with some left over.
const SIZES: [(usize, usize); 7] = [(0, 8), (1, 2), (5, 4), (6, 6), (8, 70), (12, 192), (13, 386)];

struct Case {
    depth: usize,
    rows: Vec<f32>,
    matrix: Vec<f32>,
    other: Vec<f32>,
}

impl Case {
    fn new((count, depth): (usize, usize)) -> Self {
        let numbers = |count: usize, step: usize| {
            Vec::from_iter((1..=count).map(|index| ((index * index * step % 1009) as f32).sin()))
        };
        let mut rows = numbers(count * depth, 3);
        let mut matrix = numbers(depth * COLUMNS, 1);
        matrix[depth..2 * depth].fill(0.0);
        if count > 4 {
            // Zeros, one huge value alone and among others, and the row with the largest possible product.
            rows[..2 * depth].fill(0.0);
            rows[depth] = -1e9;
            rows[3 * depth - 1] = 1e9;
            rows[3 * depth..4 * depth].copy_from_slice(&matrix[..depth]);
        }
        Self {
            depth,
            rows,
            matrix,
            other: numbers(count * COLUMNS, 7),
        }
    }

    fn epilogues(&self) -> [Epilogue<'_>; 3] {
        [Epilogue::Nothing, Epilogue::Relu, Epilogue::Add(&self.other)]
    }

    fn kernels(&self) -> impl Iterator<Item = (String, QuantizedMatMul)> {
        let integers = Products::available().filter(|&products| products != Products::Float);
        let own = integers.map(|products| {
            (
                products.to_string(),
                products.pack(&self.matrix, self.depth).unwrap(),
            )
        });
        own.chain([(
            "portable".into(),
            pairs::pack(pairs::Portable, &self.matrix, self.depth),
        )])
    }

    fn run(&self, product: &QuantizedMatMul, rows: &[f32], epilogue: Epilogue) -> Vec<f32> {
        let mut output = vec![f32::INFINITY; rows.len() / self.depth * COLUMNS];
        product(rows, epilogue, &mut output);
        output
    }
}

fn bits(values: &[f32]) -> Vec<u32> {
    Vec::from_iter(values.iter().map(|value| value.to_bits()))
}

#[test]
fn each_product_that_this_processor_has_is_close_to_the_exact_one() {
    let length = |values: &[f32]| values.iter().map(|value| value * value).sum::<f32>().sqrt();
    for case in SIZES.map(Case::new) {
        let depth = case.depth;
        for (name, product) in case.kernels() {
            for epilogue in case.epilogues() {
                for (cell, found) in case.run(&product, &case.rows, epilogue).into_iter().enumerate() {
                    let row = &case.rows[cell / COLUMNS * depth..][..depth];
                    let column = &case.matrix[cell % COLUMNS * depth..][..depth];
                    let exact: f32 = row.iter().zip(column).map(|(a, b)| a * b).sum();
                    let exact = match epilogue {
                        Epilogue::Nothing => exact,
                        Epilogue::Relu => exact.max(0.0),
                        Epilogue::Add(other) => exact + other[cell],
                    };
                    let mut bound = 8e-5 * length(column);
                    if depth <= 70 {
                        bound = bound.min(4e-4);
                    }
                    assert!(
                        (found - exact).abs() <= bound * length(row),
                        "{name}, depth {depth}, cell {cell}: {found}, not {exact}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_row_does_not_depend_on_the_rows_beside_it() {
    let mut case = Case::new((13, 70));
    case.rows[5 * 70] = f32::NAN;
    for (name, product) in case.kernels() {
        let together = case.run(&product, &case.rows, Epilogue::Nothing);
        for (row, together) in case.rows.chunks(case.depth).zip(together.chunks(COLUMNS)) {
            assert_eq!(
                bits(&case.run(&product, row, Epilogue::Nothing)),
                bits(together),
                "{name}"
            );
            assert!(
                together.iter().all(|value| value.is_nan() == row[0].is_nan()),
                "{name}"
            );
        }
    }
}

#[test]
fn split_bytes_do_not_overflow_at_any_depth_that_they_take() {
    let depth = 1 << 16;
    // Both bytes of each integer are 127.
    let ones = vec![1.0; 8 * (depth + 2)];
    let mut output = [0.0; 8];
    let product = Products::EmulatedSdot.pack(&ones[..8 * depth], depth).unwrap();
    product(&ones[..depth], Epilogue::Nothing, &mut output);
    assert!(
        output.iter().all(|sum| (sum / depth as f32 - 1.0).abs() < 1e-4),
        "{output:?}"
    );
    assert!(Products::EmulatedSdot.pack(&ones, depth + 2).is_none());
}

/// `scripts/test-arm` names the kernel that each of its processors must choose.
#[test]
fn the_right_kernel_is_chosen() {
    let fastest = Products::fastest();
    println!("the fastest kernel is {fastest}");
    assert_ne!(fastest, Products::EmulatedSdot);
    if let Ok(expected) = std::env::var("TOCOPO_EXPECTED_PRODUCTS") {
        assert_eq!(fastest.to_string(), expected);
    }
}

#[test]
fn sdot_equals_its_emulation_bit_for_bit() {
    let mut compared = 0;
    for case in SIZES.map(Case::new) {
        let Some(real) = Products::Sdot.pack(&case.matrix, case.depth) else {
            assert_ne!(std::env::var("TOCOPO_EXPECTED_PRODUCTS").as_deref(), Ok("Sdot"));
            return println!("skipped, since this processor has no SDOT");
        };
        let emulated = Products::EmulatedSdot.pack(&case.matrix, case.depth).unwrap();
        for epilogue in case.epilogues() {
            let [real, emulated] =
                [&real, &emulated].map(|product| bits(&case.run(product, &case.rows, epilogue)));
            assert_eq!(real, emulated, "depth {}", case.depth);
            compared += real.len();
        }
    }
    println!("the Sdot kernel ran, and equals its emulation in all {compared} results");
}
