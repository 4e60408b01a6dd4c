// Loads Tenon's library as a JVM does, has it import the GraphDef on standard input, and prints the
// number of nodes. It stands in for a JVM where there is none, and knows only byte arrays.
//
// The calls come from a thread with the C library's default stack. On musl that has 128 KB, so the
// library must move the import to a thread of its own.

#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NATIVES "Java_dev_tenon_internal_bridge_generated_Natives_"

typedef struct {
    jsize length;
    jbyte bytes[1 << 16];
} Array;

static void* library;
static JavaVM vm;

static jint get_version(JNIEnv* env) { return JNI_VERSION_10; }

static jboolean exception_check(JNIEnv* env) { return JNI_FALSE; }

static jint get_java_vm(JNIEnv* env, JavaVM** result) {
    *result = &vm;
    return JNI_OK;
}

static jsize get_array_length(JNIEnv* env, jarray array) { return ((Array*)array)->length; }

static void get_region(JNIEnv* env, jbyteArray array, jsize start, jsize length, jbyte* target) {
    memcpy(target, ((Array*)array)->bytes + start, length);
}

static const struct JNINativeInterface_ FUNCTIONS = {
    .GetVersion = get_version,
    .ExceptionCheck = exception_check,
    .GetJavaVM = get_java_vm,
    .GetArrayLength = get_array_length,
    .GetByteArrayRegion = get_region,
};

// Ends the program if the dynamic loader has failed.
static void* require(void* found) {
    if (found == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return found;
}

static void* import_graph(void* unused) {
    jlong (*create)(JNIEnv*, jclass) = require(dlsym(library, NATIVES "graphCreate0"));
    void (*import)(JNIEnv*, jclass, jlong, Array*, Array*) =
        require(dlsym(library, NATIVES "graphImportBytes0"));
    jint (*size)(JNIEnv*, jclass, jlong) = require(dlsym(library, NATIVES "graphSize0"));

    static Array graph_def;
    graph_def.length = fread(graph_def.bytes, 1, sizeof graph_def.bytes, stdin);
    // A message of zeros has only empty strings, empty lists and absent values.
    static Array config = {.length = sizeof config.bytes};

    JNIEnv env = &FUNCTIONS;
    jlong graph = create(&env, NULL);
    import(&env, NULL, graph, &graph_def, &config);
    printf("%d nodes\n", size(&env, NULL, graph));
    return NULL;
}

int main(int count, char** arguments) {
    library = require(dlopen(arguments[1], RTLD_NOW));
    pthread_t thread;
    return pthread_create(&thread, NULL, import_graph, NULL) || pthread_join(thread, NULL);
}
