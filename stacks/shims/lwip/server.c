/* lwIP's TCP as a server that is stepped from outside. src/tcp/lwip.rs declares these functions. */

#include <stdbool.h>
#include <string.h>

#include "lwip/init.h"
#include "lwip/ip4.h"
#include "lwip/priv/tcp_priv.h"

typedef void (*emit_fn)(const uint8_t *headers, size_t length);

/* The same as Options in src/tcp/lwip.rs. */
struct options {
    uint32_t send_buffer_bytes;
    uint32_t initial_cwnd_bytes;
    uint32_t initial_ssthresh_bytes;
    uint16_t mtu;
    uint16_t port;
    uint8_t address[4];
};

static struct {
    struct options options;
    emit_fn emit;
    struct netif interface;
    struct tcp_pcb *listener;
    /* Null before the handshake, and once lwIP alone owns the connection. */
    struct tcp_pcb *connection;
    size_t unread_bytes;
    bool has_written;
} server;

static uint32_t now_ms;

u32_t sys_now(void) { return now_ms; }

static err_t on_output(struct netif *interface, struct pbuf *packet, const ip4_addr_t *to) {
    /* Payload is written by reference, so the first buffer holds the headers and no more. */
    server.emit(packet->payload, packet->len);
    return ERR_OK;
}

static err_t on_interface(struct netif *interface) {
    interface->output = on_output;
    interface->mtu = server.options.mtu;
    return ERR_OK;
}

static err_t on_data(void *arg, struct tcp_pcb *connection, struct pbuf *data, err_t error) {
    if (data) {
        server.unread_bytes += data->tot_len;
        tcp_recved(connection, data->tot_len);
        pbuf_free(data);
    }
    return ERR_OK;
}

static void on_error(void *arg, err_t error) { server.connection = NULL; }

static err_t on_accept(void *arg, struct tcp_pcb *connection, err_t error) {
    server.connection = connection;
    connection->snd_buf = server.options.send_buffer_bytes;
    connection->ssthresh = server.options.initial_ssthresh_bytes;
    tcp_recv(connection, on_data);
    tcp_err(connection, on_error);
    return ERR_OK;
}

void lwip_server_listen(const struct options *options, emit_fn emit) {
    lwip_init();
    /* lwIP takes tick 0 for "no RTT is being measured". */
    tcp_ticks = 1;
    server.options = *options;
    server.emit = emit;

    ip4_addr_t address;
    memcpy(&address.addr, options->address, sizeof address.addr);
    netif_add(&server.interface, &address, IP4_ADDR_ANY4, IP4_ADDR_ANY4, NULL, on_interface, ip4_input);
    netif_set_up(&server.interface);
    netif_set_link_up(&server.interface);

    struct tcp_pcb *bound = tcp_new();
    tcp_bind(bound, IP_ADDR_ANY, options->port);
    server.listener = tcp_listen(bound);
    tcp_accept(server.listener, on_accept);
}

void lwip_server_set_clock(uint32_t ms) { now_ms = ms; }

void lwip_server_input(const uint8_t *bytes, uint16_t length) {
    struct pbuf *packet = pbuf_alloc(PBUF_RAW, length, PBUF_RAM);
    pbuf_take(packet, bytes, length);
    ip4_input(packet, &server.interface);
}

size_t lwip_server_read(void) {
    size_t bytes = server.unread_bytes;
    server.unread_bytes = 0;
    return bytes;
}

size_t lwip_server_room(void) {
    struct tcp_pcb *connection = server.connection;
    if (!connection) {
        return 0;
    }
    /* Each write walks the list of unsent segments, so that list is kept short. Two windows and
     * two writes are more than any one ACK can release. */
    uint64_t enough = 2 * (uint64_t)connection->cwnd + 2 * UINT16_MAX;
    if (connection->snd_lbb - connection->lastack > enough) {
        return 0;
    }
    return LWIP_MIN(connection->snd_buf, UINT16_MAX);
}

bool lwip_server_write(uint16_t bytes) {
    static const uint8_t zeros[UINT16_MAX];
    if (!server.has_written) {
        /* lwIP sets its own initial window after on_accept. */
        server.connection->cwnd = server.options.initial_cwnd_bytes;
        server.has_written = true;
    }
    return tcp_write(server.connection, zeros, bytes, TCP_WRITE_FLAG_MORE) == ERR_OK;
}

void lwip_server_flush(void) {
    if (server.connection) {
        tcp_output(server.connection);
    }
}

void lwip_server_close(void) {
    if (server.connection) {
        tcp_close(server.connection);
        server.connection = NULL;
    }
}

void lwip_server_reset(void) {
    while (tcp_active_pcbs) {
        tcp_abandon(tcp_active_pcbs, false);
    }
    while (tcp_tw_pcbs) {
        tcp_abandon(tcp_tw_pcbs, false);
    }
    tcp_close(server.listener);
    netif_remove(&server.interface);
    memset(&server, 0, sizeof server);
}
