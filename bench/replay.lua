-- For wrk: sends the requests of a file in turn, and prints the totals as JSON.
-- Each request follows a line with its size.
local requests, turn = {}, 0

function init(args)
    local file = assert(io.open(args[1], "rb"))
    for size in file:lines() do
        requests[#requests + 1] = file:read(tonumber(size))
    end
end

function request()
    turn = turn % #requests + 1
    return requests[turn]
end

function done(summary, latency)
    local e = summary.errors
    io.write(string.format(
        '{"requests": %d, "bytes": %.0f, "seconds": %f, "p99_us": %d, "errors": %d}\n',
        summary.requests, summary.bytes, summary.duration / 1e6, latency:percentile(99),
        e.connect + e.read + e.write + e.status + e.timeout))
end
