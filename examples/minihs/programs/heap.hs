-- Keeps a tree alive while garbage is made, then walks it again. The input is its number of nodes. With 8-byte words
-- each takes 48 bytes, so 22,400,000 of them are 1 GB.
import System.Mem
default (Int, Double)

data Tree = Leaf | Node !Tree !Int !Tree

build :: Int -> Int -> Tree
build low high
  | low > high = Leaf
  | otherwise = Node (build low (middle - 1)) middle (build (middle + 1) high)
  where middle = (low + high) `quot` 2

foldTree :: a -> (a -> Int -> a -> a) -> Tree -> a
foldTree leaf _ Leaf = leaf
foldTree leaf node (Node left key right) = node (foldTree leaf node left) key (foldTree leaf node right)

main = do
  size <- readLn
  let tree = build 1 size
      total = foldTree 0 (\left key right -> left + key + right)
  print (total tree)
  performMajorGC
  print (sum [total (build 1 (size `quot` 100 + extra)) | extra <- [1 .. 5]])
  print (foldTree 0 (\left _ right -> 1 + max left right) tree)
