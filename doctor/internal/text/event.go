package text

import (
	"regexp"
	"strings"

	"github.com/verbena-rdma/verbena/internal/codes"
	"github.com/verbena-rdma/verbena/internal/diagnose"
	"github.com/verbena-rdma/verbena/internal/ib"
)

func (r *reader) readAsyncEvent(l *line) bool {
	// IPoIB calls its completions "events", and "CQ error" is often no more than a failed one.
	certain := l.has("_event_", "async", "work queue", "qp event")
	if !certain && (l.about(aboutCompletion) || !l.has("event") || !l.about(aboutTool|aboutCall) && l.device() == "") {
		return false
	}
	event, span, found := codes.FindEvent(l.text)
	if !found && l.has("async", "qp event") && (l.about(aboutTool|aboutCall|aboutQP) || l.device() != "") {
		if n, ok := l.numberAfter(0, "event type", "event_type", "event"); ok {
			event, found = codes.EventOf(uint64(n))
		}
	}
	if !found {
		return false
	}
	if codes.EventFailed(event) {
		r.record(l, failureKind{kind: diagnose.AsyncEvent, name: event.Name()}, span.Start)
	} else {
		r.found("harmless events")
		r.noteChange(l, event)
	}
	return true
}

// noteChange warns of the events after which a connection's addresses may be stale.
func (r *reader) noteChange(l *line, event ib.EventType) {
	if event == ib.EventGIDChange || event == ib.EventLIDChange || event == ib.EventPKeyChange {
		r.warn("address-changed", "a port reported a "+event.String()+", which can cut off connections made before it", l.cite())
	}
}

// kernelCMEvent matches the kernel's form, "rejected (8): status 8".
var kernelCMEvent = regexp.MustCompile(`([a-z]) +\((\d+)\):? +status`)

func (r *reader) readCMEvent(l *line) bool {
	event, end, found := l.cmEvent()
	switch {
	case !found:
		return false
	case !event.Failed():
		r.found("connection events")
		r.clues.succeeded = r.clues.succeeded || event == ib.CMEstablished
		if event == ib.CMDisconnected {
			r.noteDisconnect(l)
		}
	default:
		r.record(l, failureKind{kind: diagnose.CMEvent, name: event.Name(), reason: l.cmStatus(event, end)}, end)
	}
	return true
}

// cmEvent returns the event that a line reports, and where its name ends.
func (l *line) cmEvent() (ib.CMEventType, int, bool) {
	// A line may name the event that was expected as well as the one that came.
	var event ib.CMEventType
	end := 0
	for range 3 {
		next, span, found := codes.FindCMEvent(l.text[end:])
		if !found || end > 0 && event.Failed() {
			break
		}
		event, end = next, end+span.End
	}
	if end > 0 {
		return event, end, true
	}
	if m := kernelCMEvent.FindStringSubmatchIndex(l.lower); m != nil {
		n, _ := parseNumber(l.lower[m[4]:m[5]])
		if event, ok := codes.CMEventOf(n); ok && strings.HasSuffix(l.lower[:m[3]], event.String()) {
			return event, m[5], true
		}
	}
	if n, ok := l.numberAfter(0, "cm event", "cm event bl blka", "cma event", "cm error event", "cm_event"); ok {
		event, known := codes.CMEventOf(uint64(n))
		return event, 0, known
	}
	return l.cmEventInWords()
}

// cmEventInWords reads the wording of Lustre and of the kernel's storage drivers.
func (l *line) cmEventInWords() (ib.CMEventType, int, bool) {
	if !l.about(aboutLustre) && !l.hasWord("nvme", "iser", "isert", "srp", "rpcrdma", "xprtrdma", "rdma", "rdmacm", "cm", "cma") {
		return 0, 0, false
	}
	phrases := []struct {
		text   string
		event  ib.CMEventType
		lustre bool
	}{
		{"connect rejected", ib.CMRejected, false}, {"connection rejected", ib.CMRejected, false},
		{"rej reason", ib.CMRejected, false}, {"rej received", ib.CMRejected, false},
		{"rejected:", ib.CMRejected, true}, {": unreachable", ib.CMUnreachable, true},
		{"addr error", ib.CMAddrError, true}, {"route error", ib.CMRouteError, true}, {"connect error", ib.CMConnectError, true},
	}
	for _, p := range phrases {
		if at := strings.Index(l.lower, p.text); at >= 0 && (!p.lustre || l.about(aboutLustre)) {
			return p.event, at, true
		}
	}
	return 0, 0, false
}

// cmStatus reads the status that follows an event: a reject reason, or a negative errno.
// A number in brackets straight after the name is the event's own, and is passed over.
func (l *line) cmStatus(event ib.CMEventType, from int) int {
	if n, ok := l.numberAfter(from, "status", "reason", "error", "err", "unreachable"); ok && n > -1000 && n < 1000 {
		return int(n)
	}
	if event != ib.CMRejected {
		return 0
	}
	const invalidServiceID, lastReason = 8, 40
	if l.has("no listener") {
		return invalidServiceID
	}
	for reason := range ib.RejectReason(lastReason) {
		if name := strings.ToLower(reason.String()); strings.Contains(name, " ") && l.has(name) {
			return int(reason)
		}
	}
	return 0
}
