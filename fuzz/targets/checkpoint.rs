#![cfg_attr(fuzzing, no_main)]

infrastate_fuzz::target!(checkpoint);
