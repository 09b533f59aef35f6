// ns-3's TCP as a server that is stepped from outside. src/tcp/ns3.rs declares these functions.
//
// Segments pass straight to and from TcpL4Protocol, as a device, ARP and routing would only cost time.

#include <ns3/config.h>
#include <ns3/inet-socket-address.h>
#include <ns3/ipv4-interface.h>
#include <ns3/ipv4-l3-protocol.h>
#include <ns3/ipv4-route.h>
#include <ns3/map-scheduler.h>
#include <ns3/node.h>
#include <ns3/pointer.h>
#include <ns3/rng-seed-manager.h>
#include <ns3/simulator.h>
#include <ns3/socket.h>
#include <ns3/string.h>
#include <ns3/tcp-congestion-ops.h>
#include <ns3/tcp-l4-protocol.h>
#include <ns3/tcp-socket-base.h>

using namespace ns3;

namespace {

using Emit = void (*)(const uint8_t* headers, size_t length);

// The longest IP and TCP headers that ns-3 writes.
constexpr uint32_t MAX_HEADER_BYTES = 20 + 60;

// An event queue whose next event can be seen from outside the simulator.
class OpenScheduler : public MapScheduler {
  public:
    static inline OpenScheduler* current = nullptr;

    static TypeId GetTypeId() {
        static TypeId id =
            TypeId("OpenScheduler").SetParent<MapScheduler>().AddConstructor<OpenScheduler>();
        return id;
    }

    OpenScheduler() { current = this; }

    // Skips cancelled events, of which every ACK leaves one by restarting the retransmission timer.
    uint64_t NextEventNanos() {
        while (!IsEmpty() && PeekNext().impl->IsCancelled()) {
            RemoveNext().impl->Unref();
        }
        return IsEmpty() ? UINT64_MAX : PeekNext().key.m_ts;
    }
};

struct Server {
    Emit emit = nullptr;
    Ptr<TcpL4Protocol> tcp;
    Ptr<Ipv4Interface> interface;
    Ptr<Socket> connection;
} server;

void Accept(Ptr<Socket> connection, const Address&) {
    server.connection = connection;
    // An accepted socket has a copy of the listener's algorithm, and Westwood's copy leaves a
    // count uninitialised. BBR's copy is sound, and has been started by now.
    PointerValue attribute;
    connection->GetAttribute("CongestionOps", attribute);
    auto copy = attribute.Get<TcpCongestionOps>();
    if (!copy->HasCongControl()) {
        ObjectFactory factory;
        factory.SetTypeId(copy->GetInstanceTypeId());
        auto fresh = factory.Create<TcpCongestionOps>();
        DynamicCast<TcpSocketBase>(connection)->SetCongestionControlAlgorithm(fresh);
    }
}

void Output(Ptr<Packet> packet, Ipv4Address from, Ipv4Address to, uint8_t protocol, Ptr<Ipv4Route>) {
    Ipv4Header ip;
    ip.SetSource(from);
    ip.SetDestination(to);
    ip.SetProtocol(protocol);
    ip.SetPayloadSize(packet->GetSize());
    if (SocketIpTosTag tos; packet->PeekPacketTag(tos)) {
        ip.SetTos(tos.GetTos());
    }
    packet->AddHeader(ip);
    uint8_t headers[MAX_HEADER_BYTES];
    server.emit(headers, packet->CopyData(headers, sizeof headers));
}

}  // namespace

extern "C" {

bool ns3_set_default(const char* attribute, const char* value) {
    return Config::SetDefaultFailSafe(attribute, StringValue(value));
}

void ns3_listen(uint16_t port, uint64_t seed, Emit emit) {
    RngSeedManager::SetRun(seed);
    ObjectFactory scheduler;
    scheduler.SetTypeId(OpenScheduler::GetTypeId());
    Simulator::SetScheduler(scheduler);

    auto node = CreateObject<Node>();
    auto ip = CreateObject<Ipv4L3Protocol>();
    node->AggregateObject(ip);
    server.emit = emit;
    server.interface = ip->GetInterface(0);
    server.tcp = CreateObject<TcpL4Protocol>();
    node->AggregateObject(server.tcp);
    server.tcp->SetDownTarget(MakeCallback(&Output));

    auto listener = server.tcp->CreateSocket();
    listener->Bind(InetSocketAddress(Ipv4Address::GetAny(), port));
    listener->Listen();
    listener->SetAcceptCallback(MakeNullCallback<bool, Ptr<Socket>, const Address&>(),
                                MakeCallback(&Accept));
}

uint64_t ns3_next_event() { return OpenScheduler::current->NextEventNanos(); }

void ns3_run_until(uint64_t nanos) {
    // An event may schedule another for the same instant, which lands behind the stop.
    while (Simulator::Now() < NanoSeconds(nanos) || ns3_next_event() <= nanos) {
        Simulator::Stop(NanoSeconds(nanos) - Simulator::Now());
        Simulator::Run();
    }
}

void ns3_input(const uint8_t* bytes, size_t length) {
    auto packet = Create<Packet>(bytes, length);
    Ipv4Header ip;
    packet->RemoveHeader(ip);
    server.tcp->Receive(packet, ip, server.interface);
}

size_t ns3_read() {
    if (!server.connection || server.connection->GetRxAvailable() == 0) {
        return 0;
    }
    return server.connection->Recv()->GetSize();
}

size_t ns3_room() { return server.connection ? server.connection->GetTxAvailable() : 0; }

// A packet made from a size alone takes no memory for its payload.
bool ns3_write(size_t bytes) { return server.connection->Send(Create<Packet>(bytes)) >= 0; }

void ns3_close() { server.connection->Close(); }

void ns3_reset() {
    server = {};
    Simulator::Destroy();
    Config::Reset();
}
}
