mod shim;

fn main() {
    shim::run("ralph-import")
}
