//! What an allocation takes of Go's heap.

/// The sizes in which Go's allocator hands out small objects.
const SIZE_CLASSES: [u64; 67] = [
    8, 16, 24, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, 256, 288, 320, 352, 384, 416, 448, 480,
    512, 576, 640, 704, 768, 896, 1024, 1152, 1280, 1408, 1536, 1792, 2048, 2304, 2688, 3072, 3200, 3456, 4096, 4864,
    5376, 6144, 6528, 6784, 6912, 8192, 9472, 9728, 10240, 10880, 12288, 13568, 14336, 16384, 18432, 19072, 20480,
    21760, 24576, 27264, 28672, 32768,
];
const PAGE: u64 = 8192;
/// Smaller things without pointers are packed together.
const TINY: u64 = 16;
/// Larger things with pointers carry a word that names their type.
const LARGEST_WITHOUT_HEADER: u64 = 512;

pub fn rounded(size: u64, has_pointers: bool) -> u64 {
    if size < TINY && !has_pointers {
        return size;
    }
    let size = if has_pointers && size > LARGEST_WITHOUT_HEADER { size + 8 } else { size };
    SIZE_CLASSES.into_iter().find(|class| *class >= size).unwrap_or_else(|| size.next_multiple_of(PAGE))
}
