let total = ref 0

let[@inline never] burn () =
  while Sys.time () < 0.2 do
    for turn = 1 to 1_000_000 do
      total := !total + turn
    done
  done

let[@inline never] outer () =
  burn ();
  incr total

let () = outer ()
