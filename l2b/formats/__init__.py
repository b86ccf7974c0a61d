"""Reading bodies. Those of requests hold cards and passports: never log or store one."""
