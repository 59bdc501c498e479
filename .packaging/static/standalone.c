/* Linked into the static file only. Keeps it from loading code from the host, which was built for
 * another C library than the one inside the file and can crash it. */
#include <nss.h>
#include <openssl/crypto.h>
#include <stddef.h>

/* "files" and "dns" are part of glibc itself. Any other service in nsswitch.conf is a shared
 * module. The linker warns about getaddrinfo() all the same. */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("services", "files");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
}

/* The linker makes this dlopen(). OpenSSL calls it for a provider or an engine that the host's
 * openssl.cnf names. */
void *dfg_refuse_dlopen(const char *path, int flags) __asm__("__wrap_dlopen");

void *dfg_refuse_dlopen(const char *path, int flags)
{
    (void)path;
    (void)flags;
    return NULL;
}

/* The process is about to end anyway, and OpenSSL's clean-up takes a fiftieth of a short command.
 */
__attribute__((constructor)) static void skip_openssl_cleanup(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}
