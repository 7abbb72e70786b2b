- for: [steady-growth, unclear-growth]
  frame: lib*mpi* ?(P)MPI_Type_*
  cure: >
    MPI keeps each datatype until MPI_Type_free. Create and commit it once, before the loop, or free it after each use.
  source: the MPI standard, MPI_Type_free

- for: [steady-growth, unclear-growth]
  frame: lib*mpi* ?(P)MPI_@(Comm_dup|Comm_split|Comm_create|Cart_create|Cart_sub)*
  cure: >
    MPI keeps each communicator until MPI_Comm_free. Create it once, before the loop, or free it after each use.
  source: the MPI standard, MPI_Comm_free

- for: [steady-growth, unclear-growth]
  frame: lib*mpi* ?(P)MPI_@(Comm_group|Group_*)
  cure: >
    MPI keeps each group until MPI_Group_free. Create it once, before the loop, or free it after each use.
  source: the MPI standard, MPI_Group_free

- for: [steady-growth, unclear-growth]
  frame: lib*mpi* ?(P)MPI_Win_@(create|allocate)*
  cure: >
    MPI keeps each window until MPI_Win_free. Create it once, before the loop, or free it after each use.
  source: the MPI standard, MPI_Win_free
  untested: no job was run into this

- for: [steady-growth, unclear-growth]
  frame: lib*mpi* ?(P)MPI_@(Isend|Issend|Irecv|Iallreduce|Ibcast|Send_init|Recv_init)
  cure: >
    MPI keeps each request until it is completed, and each message until it is received. Call MPI_Wait or MPI_Waitall on
    every request in each round, and see that no sender runs far ahead of its receiver.
  source: the MPI standard, on nonblocking communication

- for: [too-big]
  near: ['[Mm][Pp][Ii]_[Gg][Aa][Tt][Hh][Ee][Rr]', '[Cc]omm.[Gg]ather']
  priority: 1
  cure: >
    A gather puts the parts of all ranks on one, so more nodes do not help. Let each rank write its own part (MPI-IO,
    parallel HDF5), or gather one piece at a time.
  source: the MPI standard, MPI_Gather

- for: [too-big, many-workers]
  near: ['[Mm][Pp][Ii]_[Aa][Ll][Ll][Gg][Aa][Tt][Hh][Ee][Rr]', '[Cc]omm.[Aa]llgather']
  priority: 1
  cure: >
    An allgather gives every rank a copy of the whole. Keep one copy a node (MPI_Win_allocate_shared), or put fewer
    ranks on a node (--ntasks-per-node).
  source: the MPI standard, MPI_Allgather and MPI_Win_allocate_shared
  untested: no job was run into this
