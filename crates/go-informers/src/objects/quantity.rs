//! `resource.Quantity` in its canonical form, such as `1500m` or `2Gi`.

use kinformer_go_runtime::Value;

/// From 10 to the power of -9, in steps of three.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

pub(super) fn text(quantity: &Value<'_>) -> Option<String> {
    // It remembers its text if that was canonical as it came.
    let remembered = quantity.get("s")?.string()?;
    if !remembered.is_empty() {
        return Some(remembered);
    }
    let format = quantity.get("Format")?.string()?;
    let big = quantity.get("d.Dec")?;
    if big.is_nil() {
        return canonical(quantity.get("i.value")?.signed()?.into(), quantity.get("i.scale")?.signed()?, &format);
    }
    let words = big.get("unscaled.abs")?;
    let mut digits = 0_i128;
    for at in (0..words.length()?).rev() {
        digits = digits.checked_mul(1 << 64)?.checked_add(words.element(at)?.unsigned()?.into())?;
    }
    let sign = if big.get("unscaled.neg")?.boolean()? { -1 } else { 1 };
    canonical(sign * digits, -big.get("scale")?.signed()?, &format)
}

/// The text for `digits` times 10 to the power of `exponent`.
fn canonical(mut digits: i128, mut exponent: i64, format: &str) -> Option<String> {
    if digits == 0 {
        return Some("0".to_owned());
    }
    while digits % 10 == 0 {
        digits /= 10;
        exponent += 1;
    }
    let whole = u32::try_from(exponent).ok().and_then(|power| digits.checked_mul(10_i128.checked_pow(power)?));
    if let Some(mut whole) = whole.filter(|whole| format == "BinarySI" && whole.unsigned_abs() >= 1024) {
        let mut power = 0;
        while whole % 1024 == 0 && power + 1 < BINARY.len() {
            whole /= 1024;
            power += 1;
        }
        return Some(format!("{whole}{}", BINARY[power]));
    }
    let excess = exponent.rem_euclid(3);
    digits = digits.checked_mul(10_i128.pow(excess as u32))?;
    exponent -= excess;
    if ["BinarySI", "DecimalSI"].contains(&format) || exponent == 0 {
        return Some(format!("{digits}{}", DECIMAL.get(usize::try_from(exponent / 3 + 3).ok()?)?));
    }
    Some(format!("{digits}e{exponent}"))
}
