/// LeakSanitizer calls this. LLVM's OpenMP never frees a few blocks of its own.
extern "C" const char* __lsan_default_suppressions() { return "leak:libomp.so"; }
