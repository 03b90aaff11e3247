"""The sizes past which input is refused. docs/limits.md lists them."""

FILE_BYTES = 2_000_000
TABLE_BYTES = 50_000_000
NESTING = 100
DEPTH = 4_000
OPERATIONS = 100_000
DIGITS = 400
UNKNOWNS = 2_000_000
ARRAY_ENTRIES = 30_000_000
TOTAL_ENTRIES = 100_000_000
AXES = 12
ERRORS_SHOWN = 20
SWEEP_SAMPLES = 4_000_000  # cells of a sweep, or runs of `run --vary`
SWEEP_REBUILDS = 10_000  # cells of a sweep over sizes, each of which is compiled anew
FOLLOWED_UNKNOWNS = 600  # unknowns off their bounds on a branch whose events are located
POINTS = 2_000  # that one search keeps
POINT_NUMBERS = 400_000  # points times the square of the unknowns
STEPS = 10**12
START_ENTRIES = 50_000_000
HISTORY_ENTRIES = 10_000_000
HISTORY_RECORDS = 50_000
CONSISTENT_UNKNOWNS = 200
LEADER_ADJOINTS = 250_000  # leaders times the followers' unknowns
CONSISTENT_SLOPES = 2_500  # that `solve` finds together
RIDES = 100_000  # in one search by Ridge Rider
RIDE_DEPTH = 200  # rides from a start to a leaf of its tree
