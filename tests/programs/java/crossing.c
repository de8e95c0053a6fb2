#include <jni.h>
#include <stdlib.h>

static void* volatile kept;

JNIEXPORT void JNICALL Java_Crossing_cross(JNIEnv* jvm, jclass owner, jint bytes) {
  (*jvm)->CallStaticVoidMethod(jvm, owner, (*jvm)->GetStaticMethodID(jvm, owner, "back", "()V"));
  free(kept);
  kept = malloc(bytes);
}
