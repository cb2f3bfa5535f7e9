//! The limits that Linux's control groups put on this process, in version 1 or 2.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The tightest of each limit, from the process's own group up to the root. None is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Limits {
    /// The quota, rounded up.
    pub(super) cpus: Option<u64>,
    pub(super) memory: Option<u64>,
    /// The threads and processes that were still to be had at the first look.
    pub(super) pids: Option<u64>,
}

pub(super) fn limits() -> Limits {
    static LIMITS: OnceLock<Limits> = OnceLock::new();
    let read = |path| read_to_string(path).unwrap_or_default();
    *LIMITS.get_or_init(|| limits_of(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo")))
}

fn limits_of(membership: &str, mounts: &str) -> Limits {
    // "max" and "-1" mean no limit, and do not parse.
    let number = |dir: &Path, file: &str, word: usize| -> Option<u64> {
        read_to_string(dir.join(file)).ok()?.split_whitespace().nth(word)?.parse().ok()
    };
    let tightest = |controller, limit: &dyn Fn(&Path) -> Option<u64>| {
        groups(membership, mounts, controller).iter().filter_map(|dir| limit(dir)).min()
    };
    let cpus = |dir: &Path| {
        let v1 = || number(dir, "cpu.cfs_quota_us", 0).zip(number(dir, "cpu.cfs_period_us", 0));
        let (quota, period) = number(dir, "cpu.max", 0).zip(number(dir, "cpu.max", 1)).or_else(v1)?;
        Some(quota.div_ceil(period.max(1)))
    };
    Limits {
        cpus: tightest("cpu", &cpus),
        memory: tightest("memory", &|dir| {
            number(dir, "memory.max", 0).or_else(|| number(dir, "memory.limit_in_bytes", 0))
        }),
        pids: tightest("pids", &|dir| {
            Some(number(dir, "pids.max", 0)?.saturating_sub(number(dir, "pids.current", 0).unwrap_or(0)))
        }),
    }
}

/// The directories of this process's groups for `controller`, and of their ancestors.
fn groups(membership: &str, mounts: &str, controller: &str) -> Vec<PathBuf> {
    let names = |list: &str| list.split(',').any(|name| name == controller);
    let of_mount = |line: &str| {
        // "36 35 98:0 ROOT MOUNT_POINT options... - TYPE source CONTROLLERS"
        let (place, kind) = line.split_once(" - ")?;
        let (place, kind): (Vec<_>, Vec<_>) = (place.split(' ').collect(), kind.split(' ').collect());
        let unified = match kind[..] {
            ["cgroup2", ..] => true,
            ["cgroup", _, controllers] if names(controllers) => false,
            _ => return None,
        };
        // "4:CONTROLLERS:PATH", with no controllers in version 2.
        let mut lines = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, path) = lines.find(|(list, _)| if unified { list.is_empty() } else { names(list) })?;
        let (below, mount_point) =
            (Path::new(path).strip_prefix(place.get(3)?).ok()?, Path::new(place.get(4)?));
        Some(below.ancestors().map(|group| mount_point.join(group)).collect::<Vec<_>>())
    };
    mounts.lines().filter_map(of_mount).flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits_in(files: &[(&str, &str)], membership: &str, mount: &str) -> Limits {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in files {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        limits_of(membership, &mount.replace("DIR", root.path().to_str().unwrap()))
    }

    #[test]
    fn a_parents_limit_binds_an_unlimited_leaf() {
        let files = [
            ("pod/cpu.max", "200000 100000\n"),
            ("pod/app/cpu.max", "max 100000\n"),
            ("pod/memory.max", "max\n"),
            ("pod/app/memory.max", "1048576\n"),
            ("pod/pids.max", "70\n"),
            ("pod/pids.current", "6\n"),
            ("pod/app/pids.max", "100\n"),
        ];
        let limits = limits_in(&files, "0::/pod/app\n", "30 1 0:26 / DIR rw shared:4 - cgroup2 cgroup2 rw\n");
        assert_eq!(limits, Limits { cpus: Some(2), memory: Some(1 << 20), pids: Some(64) });
    }

    #[test]
    fn version_1_in_a_container_rounds_up() {
        let files = [("cpu.cfs_quota_us", "150000\n"), ("cpu.cfs_period_us", "100000\n")];
        let membership = "3:cpuset:/other\n2:cpu,cpuacct:/docker/abc\n";
        let limits =
            limits_in(&files, membership, "31 1 0:27 /docker/abc DIR rw - cgroup cgroup rw,cpu,cpuacct\n");
        assert_eq!(limits, Limits { cpus: Some(2), ..Limits::default() });
    }

    #[test]
    fn no_cgroups_mean_no_limits() {
        assert_eq!(limits_of("", ""), Limits::default());
    }
}
