#include "protocol/password.h"

#include "decoder/base/memory.h"
#include "protocol/link.h"

#include <openssl/pem.h>
#include <openssl/rsa.h>

// H(password) XOR H(H(H(password)) and the nonce); the methods differ in the order of those two.
static void scramble(struct buffer *out, const EVP_MD *hash, bool is_nonce_first,
                     const char *password, const uint8_t *nonce) {
    if (!password[0])
        return;
    size_t size = (size_t)EVP_MD_get_size(hash);
    uint8_t once[EVP_MAX_MD_SIZE], joined[EVP_MAX_MD_SIZE + NONCE_BYTES], mask[EVP_MAX_MD_SIZE];
    EVP_Digest(password, strlen(password), once, NULL, hash, NULL);
    EVP_Digest(once, size, joined + (is_nonce_first ? NONCE_BYTES : 0), NULL, hash, NULL);
    memcpy(joined + (is_nonce_first ? 0 : size), nonce, NONCE_BYTES);
    EVP_Digest(joined, size + NONCE_BYTES, mask, NULL, hash, NULL);
    for (size_t i = 0; i < size; i++)
        buffer_add_char(out, (char)(once[i] ^ mask[i]));
}

void password_scramble_sha1(struct buffer *out, const char *password, const uint8_t *nonce) {
    scramble(out, EVP_sha1(), true, password, nonce);
}

void password_scramble_sha256(struct buffer *out, const char *password, const uint8_t *nonce) {
    scramble(out, EVP_sha256(), false, password, nonce);
}

static bool encrypt_with(struct buffer *out, EVP_PKEY *key, struct slice plain) {
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new(key, NULL);
    size_t length = (size_t)EVP_PKEY_get_size(key);
    uint8_t *room = (uint8_t *)buffer_reserve(out, length);
    bool is_done = context && EVP_PKEY_encrypt_init(context) > 0 &&
                   EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_OAEP_PADDING) > 0 &&
                   EVP_PKEY_encrypt(context, room, &length, plain.data, plain.length) > 0;
    EVP_PKEY_CTX_free(context);
    out->length += is_done ? length : 0;
    return is_done;
}

bool password_encrypt(struct buffer *out, const char *password, const uint8_t *nonce,
                      const char *key_path, struct slice key_text, struct fault *fault) {
    BIO *source = key_path ? BIO_new_file(key_path, "r")
                           : BIO_new_mem_buf(key_text.data, (int)key_text.length);
    EVP_PKEY *key = source ? PEM_read_bio_PUBKEY(source, NULL, NULL, "") : NULL;
    BIO_free(source);
    size_t length = strlen(password) + 1;
    char *mixed = memory_copy(password, length);
    for (size_t i = 0; i < length; i++)
        mixed[i] = (char)(mixed[i] ^ nonce[i % NONCE_BYTES]);
    bool is_done = key && encrypt_with(out, key, slice_of(mixed, length));
    explicit_bzero(mixed, length);
    free(mixed);
    EVP_PKEY_free(key);
    return is_done || fail(fault, FAULT_USAGE, "cannot protect the password with the key in %s: %s",
                           key_path ?: "the server's answer", tls_reason());
}
