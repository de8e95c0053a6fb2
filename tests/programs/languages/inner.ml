let total = ref 0

let[@inline never] first () =
  let[@inline never] rec go n = if n > 0 then (total := !total + n; go (n - 1)) in
  while Sys.time () < 0.1 do go 1_000_000 done

let[@inline never] second () =
  let[@inline never] rec go n = if n > 0 then (total := !total * n; go (n - 1)) in
  while Sys.time () < 0.2 do go 1_000_000 done

let () = first (); second ()
