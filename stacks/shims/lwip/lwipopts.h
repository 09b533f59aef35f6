/* lwIP with TCP over IPv4 only, no threads, no checksums and windows as large as the lab's paths need. */
#pragma once

#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_TIMERS 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0
#define LWIP_ARP 0
#define LWIP_ICMP 0
#define LWIP_UDP 0
#define IP_FRAG 0
#define IP_REASSEMBLY 0

#define MEM_LIBC_MALLOC 1
#define MEMP_MEM_MALLOC 1
#define MEM_ALIGNMENT 8

#define CHECKSUM_GEN_IP 0
#define CHECKSUM_GEN_TCP 0
#define CHECKSUM_CHECK_IP 0
#define CHECKSUM_CHECK_TCP 0

/* The interface's MTU lowers this to the transfer's. */
#define TCP_MSS 9012
#define TCP_WND 0xffff
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 0
#define LWIP_TCP_TIMESTAMPS 1
#define LWIP_TCP_SACK_OUT 1

/* Each connection gets its own send buffer when it is accepted. */
#define TCP_SND_BUF (1 << 26)
#define TCP_SND_QUEUELEN 0xff00
#define TCP_SNDLOWAT 1
/* lwIP's usual sequence number depends on the connections before, so a transfer would not repeat. */
#define LWIP_HOOK_TCP_ISN(local, local_port, remote, remote_port) 1
