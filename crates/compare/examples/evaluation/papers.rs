//! The papers' figures.

/// A workload of the Reloaded paper. The heap and the rate come from its table 2.
pub struct Role {
    pub name: &'static str,
    /// What plays it here.
    pub stand_in: &'static str,
    /// What the stand-in's heap and caches are divided by.
    pub scale: u64,
    pub heap_mib: f64,
    pub freed_mib_per_second: f64,
    /// Reloaded's and Cornucopia's overheads in percent, where the paper's text gives them.
    pub time: [Option<f64>; 2],
    pub bus: [Option<f64>; 2],
}

pub const OMNETPP: Role = Role {
    name: "omnetpp",
    stand_in: "simulator",
    scale: 64,
    heap_mib: 365.0,
    freed_mib_per_second: 80.0,
    time: [Some(23.1), Some(24.8)],
    bus: [Some(45.0), Some(50.0)],
};

pub const XALANCBMK: Role = Role {
    name: "xalancbmk",
    stand_in: "transformer",
    scale: 64,
    heap_mib: 625.0,
    freed_mib_per_second: 92.0,
    time: [Some(29.4), Some(29.7)],
    bus: [Some(60.0), Some(68.0)],
};

pub const PGBENCH: Role = Role {
    name: "pgbench",
    stand_in: "database server",
    scale: 16,
    heap_mib: 23.0,
    freed_mib_per_second: 83.0,
    time: [None, None],
    bus: [Some(96.0), None],
};

/// Its throughput falls by 12.82% and 12.88%, so the same work takes this much longer.
pub const GRPC: Role = Role {
    name: "gRPC",
    stand_in: "threaded server",
    scale: 64,
    heap_mib: 340.0,
    freed_mib_per_second: 136.0,
    time: [Some(14.7), Some(14.8)],
    bus: [None, None],
};

pub const ROLES: [Role; 4] = [OMNETPP, XALANCBMK, PGBENCH, GRPC];

/// Transactions a second without revocation or a schedule: 170,000 in 598 seconds.
pub const PGBENCH_UNSCHEDULED_RATE: f64 = 170_000.0 / 598.0;
/// Reloaded's table 1: transactions a second, and the milliseconds at the 50th, 90th, 99th and 99.9th percentiles.
pub const PGBENCH_RATES: [(f64, [f64; 4]); 3] =
    [(100.0, [3.15, 5.14, 12.8, 32.4]), (150.0, [3.12, 5.12, 12.5, 43.9]), (250.0, [3.06, 4.13, 8.72, 68.6])];
pub const PGBENCH_UNSCHEDULED: [f64; 4] = [3.15, 4.22, 8.55, 69.6];

/// The Ibex half of CHERIoT's table 4: a block's size, and the millions of cycles of the baseline and the other columns.
pub const CHERIOT_TABLE_4: [(u64, [f64; 6]); 13] = [
    (32, [126.0, 137.0, 148.0, 118.0, 144.0, 114.0]),
    (64, [65.3, 70.5, 80.5, 65.6, 75.3, 60.5]),
    (128, [33.2, 35.8, 44.5, 37.1, 39.3, 31.9]),
    (256, [17.1, 18.4, 27.1, 23.4, 21.2, 17.5]),
    (512, [9.08, 9.76, 18.4, 16.5, 12.2, 10.2]),
    (1 << 10, [5.07, 5.43, 13.7, 12.7, 7.48, 6.55]),
    (2 << 10, [3.06, 3.27, 10.9, 10.4, 5.11, 4.59]),
    (4 << 10, [2.13, 2.28, 9.38, 9.10, 4.00, 3.77]),
    (8 << 10, [1.62, 1.74, 7.67, 7.52, 3.04, 2.92]),
    (16 << 10, [1.34, 1.42, 6.51, 6.42, 2.36, 2.25]),
    (32 << 10, [1.19, 1.26, 4.66, 4.61, 2.16, 2.13]),
    (64 << 10, [1.12, 1.19, 4.17, 4.13, 2.08, 2.06]),
    (128 << 10, [1.09, 1.15, 4.13, 4.11, 2.11, 2.22]),
];
