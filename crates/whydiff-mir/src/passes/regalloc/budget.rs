//! Which registers a function may use, and in what order.

use foldhash::{HashMap, HashSet};

use crate::ids::{ClassId, PhysReg, Unit};
use crate::model::Function;
use crate::riscv::Convention;
use crate::target::Arch;

/// How many VGPRs, AGPRs and SGPRs an AMDGPU function may use, if it is to run as many waves as it asks for.
fn amdgpu_limits(function: &Function) -> [(&'static str, u32); 3] {
    let has = |feature| function.subtarget.has(feature);
    let number =
        |key, position: usize| function.attributes.value(key)?.split(',').nth(position)?.trim().parse::<u32>().ok();
    let is_wave32 = function.subtarget.is_wave32();
    let is_shader =
        ["vs", "ls", "hs", "es", "gs", "ps"].iter().any(|stage| function.attributes.has(&format!("amdgpu_{stage}")));
    let wave = if is_wave32 { 32 } else { 64 };
    let group = number("amdgpu-flat-work-group-size", 1).unwrap_or(if is_shader { wave } else { 1024 });
    let units = if has("gfx10-insts") && has("cumode") && !has("gfx1250-insts") { 2 } else { 4 };
    let waves = group.div_ceil(wave).div_ceil(units).max(number("amdgpu-waves-per-eu", 0).unwrap_or(1)).max(1);

    let is_unified = has("gfx90a-insts");
    let (total, granule) = match () {
        () if is_unified => (512, 8),
        () if !has("gfx10-insts") => (256, 4),
        () if has("1_5x-vgprs") => (768, 12),
        () => (512, if has("gfx10-3-insts") { 8 } else { 4 }),
    };
    let (total, granule) = if is_wave32 { (total * 2, granule * 2) } else { (total, granule) };
    let asked = number("amdgpu-num-vgpr", 0)
        .filter(|&count| count > 0)
        .map(|count| count.saturating_mul(1 + u32::from(is_unified)));
    let vectors =
        (total / waves / granule * granule).min(if is_unified { 512 } else { 256 }).min(asked.unwrap_or(u32::MAX));
    let (vgprs, agprs) = match number("amdgpu-agpr-alloc", 0) {
        _ if !is_unified => (vectors, if has("mai-insts") { vectors } else { 0 }),
        None => (vectors / 2, vectors / 2),
        Some(least) => {
            let least = least.min(256).next_multiple_of(4).min(vectors);
            let vgprs = (vectors - least).min(256);
            (vgprs, (vectors - vgprs).min(256).min(number("amdgpu-agpr-alloc", 1).unwrap_or(256).max(least)))
        }
    };
    // Before gfx10, VCC and the scratch and XNACK registers come out of the same pool, as may a trap handler's.
    let pool = match () {
        () if has("gfx10-insts") => 106,
        () if has("gfx8-insts") => ((800 / waves).saturating_sub(16) / 16 * 16).saturating_sub(6).min(102),
        () => ((512 / waves).saturating_sub(16) / 8 * 8).min(104).saturating_sub(4),
    };
    let sgprs = pool.min(number("amdgpu-num-sgpr", 0).filter(|&count| count > 6).map_or(u32::MAX, |count| count - 6));
    [("vgpr", vgprs), ("agpr", agprs), ("sgpr", sgprs)]
}

pub fn orders(function: &Function, reserved: &HashSet<Unit>) -> HashMap<ClassId, Vec<PhysReg>> {
    let (target, mut barred) = (function.target(), reserved.clone());
    let units = |register| target.registers.units(register);
    let callee_saved: HashSet<Unit> = match target.arch {
        Arch::RiscV => {
            Convention::of(function).callee_saved().flat_map(|(each, bytes)| units(each.physical(bytes))).collect()
        }
        _ if function.target_field("isEntryFunction").is_some_and(|entry| entry.text() == "true") => HashSet::default(),
        _ => function.subtarget.callee_saved().flat_map(units).collect(),
    };
    if target.arch == Arch::Amdgpu {
        for (file, limit) in amdgpu_limits(function) {
            barred.extend(target.registers.numbered_from(file, limit).flat_map(units));
        }
    }
    let mut classes: HashSet<ClassId> = function.registers.iter().filter_map(|register| register.class()).collect();
    let twins: Vec<ClassId> = classes.iter().filter_map(|&class| super::mfma::agpr_class(function, class)).collect();
    classes.extend(twins);
    let order = |class| {
        let width = target.classes.order(class).next().map_or(0, |model| units(model).count());
        let is_usable = |&register: &PhysReg| {
            units(register).count() == width && units(register).all(|unit| !barred.contains(&unit))
        };
        let mut order: Vec<PhysReg> = target.classes.order(class).filter(is_usable).collect();
        // A callee-saved register costs a save and a restore.
        order.sort_by_cached_key(|&register| units(register).any(|unit| callee_saved.contains(&unit)));
        (class, order)
    };
    classes.into_iter().map(order).collect()
}
