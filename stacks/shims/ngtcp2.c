// One end of an ngtcp2 connection with one stream of zeros. See src/quic/ngtcp2.rs.
// The functions that return an int give 0, or one of ngtcp2's error codes.

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>

enum { STREAM_ID = 0, MAX_DATAGRAM_BYTES = 1500, MAX_UNSENT_BYTES = 1 << 20, FIRST_DCID_BYTES = 18 };

#define OFFER(cipher) "%DISABLE_TLS13_COMPAT_MODE:NORMAL:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:" cipher
static const char *const CLIENT_PRIORITIES[] = {
    OFFER("+AES-128-GCM"), OFFER("+AES-256-GCM"), OFFER("+CHACHA20-POLY1305")};
static const char SERVER_PRIORITY[] = OFFER("+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305");

// ngtcp2 keeps no copy of stream data, so every packet points here.
static const uint8_t ZEROS[MAX_DATAGRAM_BYTES];

typedef void emit_fn(void *out, const uint8_t *data, size_t length, bool is_ect);

// The same as Options in src/quic/ngtcp2.rs.
struct options {
    bool is_server, discovers_mtu, greases_quic_bit;
    uint32_t algorithm, cipher, datagram_bytes, packets_per_ack;
    size_t cid_bytes;
    uint64_t window_bytes;
    int64_t max_ack_delay, key_update_at;
    void (*log_secret)(const void *keylog, const char *label, const uint8_t *client_random,
                       const uint8_t *secret, size_t length);
    const void *keylog;
};

// The same as the lab's QuicState.
struct state {
    uint64_t cwnd_bytes, in_flight_bytes, lost_packets;
    int64_t srtt, min_rtt;
};

struct end {
    // The first field, so that the TLS session's pointer to it also points to this struct.
    ngtcp2_crypto_conn_ref conn_ref;
    struct options options;
    gnutls_certificate_credentials_t credentials;
    gnutls_session_t session;
    ngtcp2_conn *conn;
    struct sockaddr_in address;
    ngtcp2_path path;
    // Bytes of the stream: received but not yet read, and written but not yet sent.
    size_t unread, unsent;
    bool has_stream, has_data, is_closing, is_closed;
};

static ngtcp2_conn *get_conn(ngtcp2_crypto_conn_ref *conn_ref) {
    return ((struct end *)conn_ref)->conn;
}

static int on_secret(gnutls_session_t session, const char *label, const gnutls_datum_t *secret) {
    const struct options *options = &((struct end *)gnutls_session_get_ptr(session))->options;
    gnutls_datum_t client_random;
    gnutls_session_get_random(session, &client_random, NULL);
    if (options->is_server)
        options->log_secret(options->keylog, label, client_random.data, secret->data, secret->size);
    return 0;
}

static void fill_randomly(uint8_t *bytes, size_t length, const ngtcp2_rand_ctx *context) {
    (void)context;
    gnutls_rnd(GNUTLS_RND_NONCE, bytes, length);
}

static ngtcp2_cid random_cid(size_t length) {
    ngtcp2_cid cid = {.datalen = length};
    fill_randomly(cid.data, length, NULL);
    return cid;
}

static int on_new_cid(ngtcp2_conn *conn, ngtcp2_cid *cid, uint8_t *token, size_t length, void *end) {
    (void)conn, (void)end;
    *cid = random_cid(length);
    fill_randomly(token, NGTCP2_STATELESS_RESET_TOKENLEN, NULL);
    return 0;
}

static int on_stream_data(ngtcp2_conn *conn, uint32_t flags, int64_t id, uint64_t offset,
                          const uint8_t *data, size_t length, void *user, void *stream_user) {
    (void)flags, (void)offset, (void)data, (void)stream_user;
    struct end *end = user;
    end->unread += length;
    end->has_stream = end->has_data = true;
    ngtcp2_conn_extend_max_offset(conn, length);
    return ngtcp2_conn_extend_max_stream_offset(conn, id, length);
}

static const ngtcp2_callbacks CALLBACKS = {
    .client_initial = ngtcp2_crypto_client_initial_cb,
    .recv_client_initial = ngtcp2_crypto_recv_client_initial_cb,
    .recv_crypto_data = ngtcp2_crypto_recv_crypto_data_cb,
    .encrypt = ngtcp2_crypto_encrypt_cb,
    .decrypt = ngtcp2_crypto_decrypt_cb,
    .hp_mask = ngtcp2_crypto_hp_mask_cb,
    .recv_retry = ngtcp2_crypto_recv_retry_cb,
    .update_key = ngtcp2_crypto_update_key_cb,
    .delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb,
    .delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb,
    .get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb,
    .version_negotiation = ngtcp2_crypto_version_negotiation_cb,
    .rand = fill_randomly,
    .get_new_connection_id = on_new_cid,
    .recv_stream_data = on_stream_data,
};

static bool set_up_tls(struct end *end, const char *pem, const char *name, const char *alpn) {
    bool is_server = end->options.is_server;
    unsigned flags = (is_server ? GNUTLS_SERVER : GNUTLS_CLIENT) | GNUTLS_NO_END_OF_EARLY_DATA;
    if (gnutls_certificate_allocate_credentials(&end->credentials) || gnutls_init(&end->session, flags))
        return false;
    gnutls_session_t session = end->session;
    gnutls_session_set_ptr(session, &end->conn_ref);
    gnutls_session_set_keylog_function(session, on_secret);
    bool failed = is_server
        ? gnutls_certificate_set_x509_key_file(end->credentials, pem, pem, GNUTLS_X509_FMT_PEM) ||
              gnutls_priority_set_direct(session, SERVER_PRIORITY, NULL) ||
              ngtcp2_crypto_gnutls_configure_server_session(session)
        : gnutls_server_name_set(session, GNUTLS_NAME_DNS, name, strlen(name)) ||
              gnutls_priority_set_direct(session, CLIENT_PRIORITIES[end->options.cipher], NULL) ||
              ngtcp2_crypto_gnutls_configure_client_session(session);
    gnutls_datum_t protocol = {(unsigned char *)alpn, strlen(alpn)};
    return !failed && !gnutls_alpn_set_protocols(session, &protocol, 1, GNUTLS_ALPN_MANDATORY) &&
           !gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, end->credentials);
}

void lab_ngtcp2_free(struct end *end) {
    ngtcp2_conn_del(end->conn);
    gnutls_deinit(end->session);
    if (end->credentials) gnutls_certificate_free_credentials(end->credentials);
    free(end);
}

struct end *lab_ngtcp2_new(const struct options *options, const char *pem, const char *name,
                           const char *alpn) {
    struct end *end = calloc(1, sizeof *end);
    if (!end) return NULL;
    end->conn_ref.get_conn = get_conn;
    end->options = *options;
    // There is one path, so only its address family matters.
    end->address.sin_family = AF_INET;
    ngtcp2_addr address = {(struct sockaddr *)&end->address, sizeof end->address};
    end->path = (ngtcp2_path){.local = address, .remote = address};
    if (set_up_tls(end, pem, name, alpn)) return end;
    lab_ngtcp2_free(end);
    return NULL;
}

// A server passes the header of the client's first packet, and a client NULL.
static int open_connection(struct end *end, int64_t now, const ngtcp2_pkt_hd *initial) {
    const struct options *options = &end->options;
    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = now;
    settings.cc_algo = options->algorithm;
    settings.ack_thresh = options->packets_per_ack;
    settings.max_tx_udp_payload_size = options->datagram_bytes;
    settings.no_pmtud = settings.no_tx_udp_payload_size_shaping = !options->discovers_mtu;
    settings.handshake_timeout = UINT64_MAX;

    ngtcp2_transport_params params;
    ngtcp2_transport_params_default(&params);
    params.initial_max_streams_bidi = 1;
    params.initial_max_data = options->window_bytes;
    params.initial_max_stream_data_bidi_local = options->window_bytes;
    params.initial_max_stream_data_bidi_remote = options->window_bytes;
    params.max_ack_delay = options->max_ack_delay;
    params.grease_quic_bit = options->greases_quic_bit;

    ngtcp2_cid scid = random_cid(options->cid_bytes), dcid = random_cid(FIRST_DCID_BYTES);
    int error;
    if (initial) {
        params.original_dcid = initial->dcid;
        error = ngtcp2_conn_server_new(&end->conn, &initial->scid, &scid, &end->path,
                                       initial->version, &CALLBACKS, &settings, &params, NULL, end);
    } else {
        error = ngtcp2_conn_client_new(&end->conn, &dcid, &scid, &end->path, NGTCP2_PROTO_VER_V1,
                                       &CALLBACKS, &settings, &params, NULL, end);
    }
    if (!error) ngtcp2_conn_set_tls_native_handle(end->conn, end->session);
    return error;
}

int lab_ngtcp2_input(struct end *end, int64_t now, const uint8_t *data, size_t length, uint8_t ecn) {
    if (end->is_closed) return 0;
    if (!end->conn) {
        ngtcp2_pkt_hd initial;
        if (ngtcp2_accept(&initial, data, length)) return 0;
        int error = open_connection(end, now, &initial);
        if (error) return error;
    }
    ngtcp2_pkt_info info = {.ecn = ecn};
    int error = ngtcp2_conn_read_pkt(end->conn, &end->path, &info, data, length, now);
    end->is_closed = error == NGTCP2_ERR_DRAINING;
    return end->is_closed ? 0 : error;
}

// Returns the datagram's length, 0 if nothing may be sent, or an error code.
static ngtcp2_ssize write_datagram(struct end *end, int64_t now, uint8_t *datagram,
                                   ngtcp2_pkt_info *info) {
    size_t room = end->options.datagram_bytes;
    if (end->is_closing) {
        ngtcp2_connection_close_error reason;
        ngtcp2_connection_close_error_set_application_error(&reason, 0, NULL, 0);
        end->is_closed = true;
        return ngtcp2_conn_write_connection_close(end->conn, NULL, info, datagram, room, &reason, now);
    }
    if (end->unsent > 0) {
        size_t offered = end->unsent < sizeof ZEROS ? end->unsent : sizeof ZEROS;
        ngtcp2_ssize taken, length = ngtcp2_conn_write_stream(end->conn, NULL, info, datagram, room,
                                                              &taken, 0, STREAM_ID, ZEROS, offered, now);
        if (length > 0 && taken > 0) end->unsent -= taken;
        if (length != NGTCP2_ERR_STREAM_DATA_BLOCKED) return length;
    }
    return ngtcp2_conn_write_pkt(end->conn, NULL, info, datagram, room, now);
}

// Sends at most one quantum and then sets the pacing timer, as ngtcp2's own server does.
int lab_ngtcp2_output(struct end *end, int64_t now, emit_fn *emit, void *out) {
    if (end->is_closed || (!end->conn && end->options.is_server)) return 0;
    int error = end->conn ? 0 : open_connection(end, now, NULL);
    if (!error && ngtcp2_conn_get_expiry(end->conn) <= (uint64_t)now)
        error = ngtcp2_conn_handle_expiry(end->conn, now);
    if (error) return error;
    if (now >= end->options.key_update_at && end->has_data &&
        !ngtcp2_conn_initiate_key_update(end->conn, now))
        end->options.key_update_at = INT64_MAX;

    size_t quantum = ngtcp2_conn_get_send_quantum(end->conn) / end->options.datagram_bytes, sent = 0;
    do {
        uint8_t datagram[MAX_DATAGRAM_BYTES];
        ngtcp2_pkt_info info = {0};
        ngtcp2_ssize length = write_datagram(end, now, datagram, &info);
        if (length < 0) return length;
        if (length == 0) break;
        emit(out, datagram, length, info.ecn != NGTCP2_ECN_NOT_ECT);
    } while (++sent < quantum && !end->is_closed);
    ngtcp2_conn_update_pkt_tx_time(end->conn, now);
    return 0;
}

uint64_t lab_ngtcp2_next_timer(struct end *end) {
    return end->conn && !end->is_closed ? ngtcp2_conn_get_expiry(end->conn) : UINT64_MAX;
}

size_t lab_ngtcp2_read(struct end *end) {
    size_t length = end->unread;
    end->unread = 0;
    return length;
}

size_t lab_ngtcp2_write(struct end *end, size_t length) {
    int64_t id;
    if (!end->has_stream && end->conn && ngtcp2_conn_get_handshake_completed(end->conn))
        end->has_stream = !ngtcp2_conn_open_bidi_stream(end->conn, &id, NULL);
    if (!end->has_stream || end->unsent >= MAX_UNSENT_BYTES) return 0;
    end->unsent += length;
    return length;
}

void lab_ngtcp2_close(struct end *end) { end->is_closing = true; }

// ngtcp2 does not count lost packets.
bool lab_ngtcp2_state(struct end *end, struct state *state) {
    if (!end->conn || end->is_closed) return false;
    ngtcp2_conn_stat stat;
    ngtcp2_conn_get_conn_stat(end->conn, &stat);
    *state = (struct state){stat.cwnd, stat.bytes_in_flight, 0, stat.smoothed_rtt, stat.min_rtt};
    return stat.min_rtt != UINT64_MAX;
}
