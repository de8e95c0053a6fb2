(* Works two effect handlers deep. Each handler gives its body a stack of its own. *)
open Effect.Deep

let[@inline never] burn () =
  let sum = ref 0 in
  for turn = 1 to 400_000_000 do sum := !sum lxor turn done;
  !sum

let[@inline never] handle body = 1 + try_with body () { effc = (fun _ -> None) }
let[@inline never] inner () = 1 + burn ()
let[@inline never] outer () = 1 + handle inner
let () = exit (if handle outer = 0 then 1 else 0)
