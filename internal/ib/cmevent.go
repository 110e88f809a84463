package ib

import "strings"

// CMEventType is the kind of an event of the RDMA CM.
type CMEventType uint8

// The values of enum rdma_cm_event_type.
const (
	CMAddrResolved CMEventType = iota
	CMAddrError
	CMRouteResolved
	CMRouteError
	CMConnectRequest
	CMConnectResponse
	CMConnectError
	CMUnreachable
	CMRejected
	CMEstablished
	CMDisconnected
	CMDeviceRemoval // also when the device is closed; the ID's last event
	CMMulticastJoin
	CMMulticastError
	CMAddrChange
	CMTimewaitExit
	CMEventTypeCount = iota
)

var cmEventNames = [CMEventTypeCount]string{
	"ADDR_RESOLVED", "ADDR_ERROR", "ROUTE_RESOLVED", "ROUTE_ERROR", "CONNECT_REQUEST", "CONNECT_RESPONSE",
	"CONNECT_ERROR", "UNREACHABLE", "REJECTED", "ESTABLISHED", "DISCONNECTED", "DEVICE_REMOVAL", "MULTICAST_JOIN",
	"MULTICAST_ERROR", "ADDR_CHANGE", "TIMEWAIT_EXIT",
}

// Name returns the C constant, such as RDMA_CM_EVENT_REJECTED.
func (e CMEventType) Name() string {
	if e >= CMEventTypeCount {
		return "RDMA_CM_EVENT_UNKNOWN"
	}
	return "RDMA_CM_EVENT_" + cmEventNames[e]
}

// String returns the words that the kernel prints.
func (e CMEventType) String() string {
	bare := strings.ToLower(strings.TrimPrefix(e.Name(), "RDMA_CM_EVENT_"))
	return strings.Replace(strings.ReplaceAll(bare, "_", " "), "addr ", "address ", 1)
}

// Failed reports whether the event means that a connection failed or cannot be made.
func (e CMEventType) Failed() bool {
	switch e {
	case CMAddrError, CMRouteError, CMConnectError, CMUnreachable, CMRejected, CMDeviceRemoval, CMMulticastError:
		return true
	default:
		return false
	}
}
