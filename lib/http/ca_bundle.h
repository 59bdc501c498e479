/* Finding the file of the system's certificate authorities. */
#ifndef DFG_CA_BUNDLE_H
#define DFG_CA_BUNDLE_H

/* Returns SSL_CERT_FILE, else the file that libcurl was built to use, else the one that this
 * distribution has. As in Go, a missing SSL_CERT_FILE holds no authorities. NULL means no file. */
const char *dfg_ca_bundle(void);

#endif
