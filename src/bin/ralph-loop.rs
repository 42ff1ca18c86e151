mod shim;

fn main() {
    shim::run("ralph-loop")
}
