- is: garbage
  frame: [libcoreclr.so, libclrgc*.so]
  fact: mapped
  source: https://learn.microsoft.com/dotnet/core/runtime-config/garbage-collector
  untested: the program was not at hand

- for: too-big
  frame: [libcoreclr.so, libclrgc*.so]
  fact: mapped
  cure: >
    Some of .NET's heap may be garbage. Set DOTNET_gcServer=0 and DOTNET_GCConserveMemory=5, so that it collects sooner.
    If the job still fails, the data is live.
  source: https://learn.microsoft.com/dotnet/core/runtime-config/garbage-collector
  untested: the program was not at hand
