/* The registers of this CPU, as DWARF numbers them, and what its calls do with them. */
#pragma once

#ifdef __aarch64__

enum { REG_LINK = 30, REG_SP, REG_IP, REGISTER_COUNT };
enum { REG_RESULT = 0, REG_ARG1 = 0, REG_ARG2, REG_ARG3 };
enum { CALL_PUSHES_BYTES = 0, RED_ZONE_BYTES = 0, CALLEE_SAVED_REGISTERS = 11 };
enum { THREAD_LOCALS_ARE_ABOVE = 1 }; /* the thread pointer */

#else

enum { REG_AX, REG_DX, REG_CX, REG_BX, REG_SI, REG_DI, REG_BP, REG_SP, REG_IP = 16, REGISTER_COUNT };
enum { REG_RESULT = REG_AX, REG_ARG1 = REG_DI, REG_ARG2 = REG_SI, REG_ARG3 = REG_DX };
/* No register holds the return address. DWARF gives it the number of the instruction pointer. */
enum { REG_LINK = REG_IP };
enum { CALL_PUSHES_BYTES = 8, RED_ZONE_BYTES = 128, CALLEE_SAVED_REGISTERS = 6 };
enum { THREAD_LOCALS_ARE_ABOVE = 0 };

#endif
