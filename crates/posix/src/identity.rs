//! Who a guest is. Nothing here depends on the host, so runs repeat.

/// The user that owns every process and file.
pub const USER_ID: u32 = 1000;
/// That user's group.
pub const GROUP_ID: u32 = 1000;
/// The machine's name.
pub const HOST_NAME: &str = "capsweep";
