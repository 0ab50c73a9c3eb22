-- Lazy lists, strings and a balanced tree: the commonest words of a pseudo-random text.
module Main (main) where

import Data.Bits (shiftR)
import Data.List (foldl', sortOn)

data Colour = Red | Black

data Tree key = Leaf | Node !Colour !(Tree key) key !Int !(Tree key)

tally :: Ord key => Tree key -> key -> Tree key
tally tree new = blacken (go tree)
  where
    go Leaf = Node Red Leaf new 1 Leaf
    go (Node colour left key count right) = case compare new key of
      LT -> balance colour (go left) key count right
      GT -> balance colour left key count (go right)
      EQ -> Node colour left key (count + 1) right
    blacken (Node _ left key count right) = Node Black left key count right
    blacken Leaf = Leaf

balance :: Colour -> Tree key -> key -> Int -> Tree key -> Tree key
balance Black (Node Red (Node Red a x i b) y j c) z k d = Node Red (Node Black a x i b) y j (Node Black c z k d)
balance Black (Node Red a x i (Node Red b y j c)) z k d = Node Red (Node Black a x i b) y j (Node Black c z k d)
balance Black a x i (Node Red (Node Red b y j c) z k d) = Node Red (Node Black a x i b) y j (Node Black c z k d)
balance Black a x i (Node Red b y j (Node Red c z k d)) = Node Red (Node Black a x i b) y j (Node Black c z k d)
balance colour left key count right = Node colour left key count right

entries :: Tree key -> [(key, Int)] -> [(key, Int)]
entries Leaf rest = rest
entries (Node _ left key count right) rest = entries left ((key, count) : entries right rest)

text :: String
text = [" eta o n" !! (seed `shiftR` 40 `mod` 8) | seed <- iterate (\n -> n * 6364136223846793005 + 1) (1 :: Int)]

main :: IO ()
main = mapM_ print (take 10 (sortOn (negate . snd) (entries (foldl' tally Leaf (take 1500000 (words text))) [])))
