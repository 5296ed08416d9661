// The second half of tools/check-shaders: compiles HLSL with DXC's library, with the options that wgpu gives it.
//
// `compile_hlsl DXCOMPILER.DLL NAME.PROFILE.hlsl...` prints what DXC refuses.
// MinGW has no dxcapi.h, so the methods go by their numbers.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

typedef struct {
    void **methods;
} Object;

typedef struct {
    const void *data;
    SIZE_T size;
    UINT encoding;
} Buffer;

static const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const GUID COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const GUID OPERATION_RESULT = {0xcedb484a, 0xd4e9, 0x445a, {0xb9, 0x91, 0xca, 0x21, 0xca, 0x15, 0x7d, 0xc2}};

enum { RELEASE = 2 };
enum { COMPILE = 3 };
enum { GET_STATUS = 3, GET_ERRORS = 5 };
enum { GET_POINTER = 3, GET_SIZE };

#define METHOD(object, number, result, ...) ((result(*)(Object *, ##__VA_ARGS__))(object)->methods[number])

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "compile_hlsl: cannot %s\n", what);
        exit(2);
    }
}

static Buffer read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, "open a shader");
    size_t size = ftell(file);
    char *text = malloc(size);
    rewind(file);
    require(text && fread(text, 1, size, file) == size, "read a shader");
    fclose(file);
    return (Buffer){text, size, CP_UTF8};
}

static int is_refused(Object *compiler, const char *path) {
    const char *suffix = strstr(path, ".cs_");
    require(suffix != NULL, "find the profile in a shader's name");
    wchar_t profile[8] = {0};
    mbstowcs(profile, suffix + 1, strlen("cs_6_0"));
    const wchar_t *options[] = {L"-E", L"main", L"-T", profile, L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    Buffer source = read_file(path);
    Object *result;
    HRESULT status = METHOD(compiler, COMPILE, HRESULT, Buffer *, const wchar_t **, UINT32, void *, const GUID *, Object **)(
        compiler, &source, options, ARRAYSIZE(options), NULL, &OPERATION_RESULT, &result);
    require(SUCCEEDED(status), "call DXC");
    METHOD(result, GET_STATUS, HRESULT, HRESULT *)(result, &status);
    Object *errors;
    require(SUCCEEDED(METHOD(result, GET_ERRORS, HRESULT, Object **)(result, &errors)) && errors, "get DXC's messages");
    int size = METHOD(errors, GET_SIZE, SIZE_T)(errors);
    const char *text = size ? METHOD(errors, GET_POINTER, const char *)(errors) : "";
    // wgpu takes any message for a refusal.
    int has_failed = FAILED(status) || *text;
    if (has_failed) {
        printf("DXC refuses %s (%#lx): %.*s\n", path, status, size, text);
    }
    METHOD(errors, RELEASE, ULONG)(errors);
    METHOD(result, RELEASE, ULONG)(result);
    free((void *)source.data);
    return has_failed;
}

int main(int count, char **args) {
    HMODULE library = count > 2 ? LoadLibraryA(args[1]) : NULL;
    require(library != NULL, "load the library that the first argument names");
    HRESULT (*create)(const GUID *, const GUID *, Object **) = (void *)GetProcAddress(library, "DxcCreateInstance");
    Object *compiler;
    require(create && SUCCEEDED(create(&COMPILER_CLASS, &COMPILER_3, &compiler)), "start DXC");
    int failures = 0;
    for (int number = 2; number < count; number++) {
        failures += is_refused(compiler, args[number]);
    }
    return failures > 0;
}
