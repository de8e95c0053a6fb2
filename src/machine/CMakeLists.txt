pkg_check_modules(libxxhash REQUIRED IMPORTED_TARGET libxxhash)
cairn_stage(machine USES runtimes symbols LINKS PkgConfig::libxxhash)
