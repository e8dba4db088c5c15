//! crab SECONDS: burns that long on one line, inlined into a generic method.
use std::os::raw::c_long;

extern "C" {
    fn clock() -> c_long;
}

mod shore {
    pub struct Shell<T>(pub T);

    #[inline(always)]
    fn inner() {
        unsafe { std::arch::asm!(".rept 1000; nop; .endr") } /* line: inner */
    }

    impl<T: Into<f64> + Copy> Shell<T> {
        #[inline(never)]
        pub fn hot(&self) {
            while (unsafe { super::clock() } as f64) < self.0.into() * 1e6 {
                for _ in 0..2000 {
                    inner(); /* line: hot */
                }
            }
        }
    }
}

#[inline(never)]
fn main() {
    let shell = shore::Shell(std::env::args().nth(1).unwrap().parse::<f32>().unwrap());

    shell.hot(); /* line: main */
    std::process::exit(0);
}
